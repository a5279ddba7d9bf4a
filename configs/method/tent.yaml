# @package _global_
# Tent (Wang et al., 2021): one pass that lowers the entropy through the normalisation layers alone.
defaults:
  - override /augment: none
  - _self_

method:
  _target_: fbaug.adaptation.tent.Tent

adapt:
  epochs: 1
  solver: adam
  lr: 1e-3
  head_lr_factor: 1
  weight_decay: 0
  decay: constant
