# @package _global_
# python train.py experiment=adapt source_model=FILE data.root=DIR
defaults:
  - override /masks: beside_or_u2net
  - override /model: null
  - override /task: adapt
  - _self_

name: adapt
augment: {shuffle_empty: false} # an empty mask has missed the object, which a shuffle would cut up
