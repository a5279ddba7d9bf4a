# @package _global_
# The network learns labels that were spread over the neighbours which a frozen guide sees. docs/adapt.md explains it.
defaults:
  - override /augment: none
  - _self_

method:
  _target_: fbaug.adaptation.guided.Guided
  guide: vit_small_patch14_dinov2.lvd142m # any timm name; null uses the network's own features
  guide_size: 224
  guide_weights: null # a file with the guide's weights, instead of the download

adapt:
  epochs: 5
  min_epoch_steps: 8
  batch_size: 64
  solver: adam
  lr: 3e-4
  head_lr_factor: 1
  weight_decay: 1e-4
  warmup: 0.05
  decay: cosine
