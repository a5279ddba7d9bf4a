# @package _global_
# python train.py experiment=classify data.root=DIR
# Train a classifier on your own labelled images.
defaults:
  - override /preset: classify/${recipe}/${budget}
  - _self_

name: classify
