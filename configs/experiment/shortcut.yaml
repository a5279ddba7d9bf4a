# @package _global_
# python train.py -m experiment=shortcut augment=none,fbaug,swap seed=0,1,2
# Does an arm stop a model from telling the class by the background?
defaults:
  - override /preset: shortcut/${recipe}/cpu
  - override /data: pacs
  - override /method: null
  - _self_

name: shortcut
budget: cpu
