# @package _global_
# python train.py experiment=reid_custom data.root=DIR
# Your own crops, laid out and named as Market-1501's are.
defaults:
  - override /recipe: improved
  - override /preset: reid/${recipe}/${budget}
  - override /masks: beside_or_sam2
  - override /method: null
  - _self_

name: reid_custom
data: {name: custom, root: '???'}
shuffle_empty: false # an empty mask has missed the object, which a shuffle would cut up
train: {min_epoch_steps: 10}
