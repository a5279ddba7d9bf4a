# @package _global_
# python train.py -m experiment=pacs_labels augment=none,fbaug labels.share=0.05,0.2,1 seed=0,1,2
# Does an arm save labels? Train on a share of the paintings, and score on all four domains without adapting.
defaults:
  - override /preset: labels/${recipe}/cpu
  - override /data: pacs
  - override /method: null
  - _self_

name: ${data.name}_labels
budget: cpu
