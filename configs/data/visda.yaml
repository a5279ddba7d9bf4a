# @package _global_
# python train.py experiment=benchmark data=visda data.root=DIR
# Your own copy of VisDA-C (Peng et al., 2017), from synthetic to real images.
defaults:
  - override /model: resnet101
  - _self_

data:
  root: data
  folder_words: [visda]
  domains: {Syn: train, Real: validation}
  counts: {Syn: 152397, Real: 55388}
  classes: [aeroplane, bicycle, bus, car, horse, knife, motorcycle, person, plant, skateboard, train, truck]
  pairs: [Syn2Real]
  metric: class_mean
