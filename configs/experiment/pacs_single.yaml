# @package _global_
# python train.py experiment=pacs_single
# A row of Table 1: one source domain, one target.
name: pacs_single
pairs: [P2A, P2C, P2S, A2P, A2C, A2S]
augment: {p: 0.8}
