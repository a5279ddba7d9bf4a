# @package _global_
# python train.py experiment=classify data.root=DIR
defaults:
  - override /task: classify
  - _self_

name: classify
masks: {beside: true} # use DIR_masks if it exists
