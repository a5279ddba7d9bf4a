# @package _global_
# One pass that measures BatchNorm's statistics on the target (Li et al., 2016). No weight changes.
defaults:
  - override /augment: none
  - _self_

method:
  _target_: fbaug.adaptation.batchnorm.BatchNorm

adapt:
  epochs: 1
