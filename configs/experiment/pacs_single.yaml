# @package _global_
# python train.py experiment=pacs_single
# A row of Table 1: one source domain, one target.
defaults:
  - override /preset: pacs/${recipe}/${budget}
  - override /data: pacs
  - _self_

name: ${data.name}_single
rho: 0.8
