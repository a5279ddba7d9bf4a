# @package _global_
# python train.py experiment=classify data.root=DIR
# Train a classifier on your own labelled images.
defaults:
  - override /preset: classify/${recipe}/${budget}
  - override /method: null
  - _self_

name: classify
