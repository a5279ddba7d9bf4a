# @package _global_
# python train.py experiment=pacs_multi
# A row of Table 2: one model adapts to the union of the other three domains.
defaults:
  - override /preset: pacs/${recipe}/${budget}
  - override /data: pacs
  - _self_

name: ${data.name}_multi
pairs: [P2ACS, A2PCS]
multi_target: true
rho: 0.5
