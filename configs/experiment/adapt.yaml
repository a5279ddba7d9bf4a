# @package _global_
# python train.py experiment=adapt source_model=FILE data.root=DIR
# Adapt a trained model to your own unlabelled images.
defaults:
  - override /preset: adapt/${recipe}/${budget}
  - override /method: guided
  - _self_

name: adapt
