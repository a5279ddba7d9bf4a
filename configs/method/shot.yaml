# @package _global_
# SHOT (Liang et al., 2020), for as many epochs as the preset gives AdaContrast.
defaults:
  - override /augment: none
  - _self_

method:
  _target_: fbaug.adaptation.shot.Shot
  pseudo_label_weight: 0.3

adapt:
  solver: sgd
  lr: 1e-3
  head_lr_factor: 10
  weight_decay: 1e-3
  decay: cosine
