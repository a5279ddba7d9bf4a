# @package _global_
# After Luo et al., Bag of Tricks and a Strong Baseline for Deep Person Re-identification, 2019.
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
  label_smoothing: 0.1
  bottleneck: false
  images_per_person: 4
  triplet_margin: 0.3
  shift: 10
