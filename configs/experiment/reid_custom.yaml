# @package _global_
# python train.py experiment=reid_custom data.root=DIR
# Your own crops, laid out and named as Market-1501's are.
defaults:
  - override /masks: sam2
  - override /task: reid
  - _self_

name: reid_custom
data: {name: custom, root: '???'}
masks: {beside: true} # use DIR_masks if it exists
train: {min_epoch_steps: 10}
