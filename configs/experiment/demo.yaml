# @package _global_
# python train.py
# Source training and adaptation on embedded digits. It needs no network, data or weights.
defaults:
  - override /preset: benchmark/${recipe}/demo
  - override /model: tiny
  - override /data: digits
  - _self_

name: demo
budget: demo
rho: 0.3
