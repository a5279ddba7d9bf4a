# @package _global_
# python train.py experiment=reid_demo
# Re-identification of embedded "people" made of two digits. It needs no network, data or weights.
defaults:
  - override /model: tiny
  - override /task: reid
  - _self_

name: reid_demo
budget: demo
data: {name: digits}
image: {resize: [64, 32]}
train: {epochs: 15, lr: 0.05, head_lr_factor: 1, decay: cosine}
