# @package _global_
# Bag of Tricks (Luo et al., 2019), with losses on cosines, on two cores.
# docs/reid.md explains the keys from `bottleneck` on.
defaults:
  - _self_
  - /augment: erasing
  - /masks: sam2

_target_: reid.task.ReidTask

masks:
  size: [384, 192] # for SAM 2. It is the crops' own shape, and gives cleaner edges than a square

model:
  backbone: resnet18.tv_in1k # any timm name
  pretrained: true
  weights: null # a file with the pretrained weights, instead of the download
  options: {output_stride: 16} # for timm.create_model

image: {resize: [128, 64], crop: '${.resize}', interpolation: bicubic}

train:
  epochs: 80
  min_epoch_steps: 1 # on a small set, an epoch goes round again until it has this many steps
  batch_size: 32
  solver: adam
  lr: 7e-4
  head_lr_factor: 1 # the layers after the backbone learn this many times as fast
  weight_decay: 5e-4
  warmup: 0.1 # the share of the steps over which the rate rises
  decay: cosine
  label_smoothing: 0
  flip_p: 0.5
  bottleneck: false
  dilate: false
  pool_power: 3
  cosine_margin: 0.1
  images_per_person: 4
  pair_margin: 0.1
  shift: 4
