# @package _global_
# python train.py
# Source training and adaptation on embedded digits. It needs no network, data or weights.
defaults:
  - override /model: tiny
  - _self_

name: demo
budget: demo
data: {name: digits}
pairs: [T2F]
image: {resize: 32, crop: 28}
augment: {p: 0.3}
source: {epochs: 12, batch_size: 32, lr: 2e-2, head_lr_factor: 1, flip_p: 0}
adapt:
  epochs: 15
  batch_size: 64
  lr: 1e-2
  head_lr_factor: 1
  decay: cosine
  momentum: 0.99
  neighbours: 10
  queue_size: 512
  min_crop_scale: 0.7 # a smaller part of a digit, or its mirror, is often another digit
  flip_p: 0
