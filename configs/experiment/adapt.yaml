# @package _global_
# python train.py experiment=adapt source_model=FILE data.root=DIR
defaults:
  - override /model: null
  - override /task: adapt
  - _self_

name: adapt
masks: {beside: true} # use DIR_masks if it exists
