# @package _global_
# python train.py experiment=classify data.root=DIR
defaults:
  - override /masks: beside_or_u2net
  - override /task: classify
  - _self_

name: classify
augment: {shuffle_empty: false} # an empty mask has missed the object, which a shuffle would cut up
