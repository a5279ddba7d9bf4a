# @package _global_
# python train.py -m experiment=shortcut_demo augment=none,fbaug,swap
# The shortcut benchmark on embedded digits. It needs no network, data or weights.
defaults:
  - override /preset: shortcut/${recipe}/demo
  - override /model: tiny
  - override /data: digits
  - override /method: null
  - _self_

name: shortcut_demo
budget: demo
rho: 0.8
