# @package _global_
# python train.py experiment=reid_demo
# Re-identification of embedded "people" made of two digits. It needs no network, data or weights.
defaults:
  - override /preset: reid/${recipe}/demo
  - override /model: tiny
  - override /method: null
  - _self_

name: reid_demo
budget: demo
data: {name: digits}
