# @package _global_
# Bag of Tricks (Luo et al., 2019), with losses on cosines. docs/reid.md explains each key.
_resnet18_weights: tv_in1k

model:
  options: {output_stride: 16} # the last stage keeps its input's resolution

train:
  epochs: 120
  batch_size: 64
  solver: adam
  lr: 3.5e-4
  head_lr_factor: 1
  warmup: 0.1
  decay: cosine
  bottleneck: false
  images_per_person: 4
  dilate: false
  pool_power: 3
  cosine_margin: 0.1
  pair_margin: 0.1
  shift: 10
