# @package _global_
# python train.py experiment=pacs_multi
# A row of Table 2: one model adapts to the union of the other three domains.
name: pacs_multi
pairs: [P2ACS, A2PCS]
multi_target: true
augment: {p: 0.5}
