# @package _global_
# Person re-identification, as the paper runs it. Its rate of 0.05 is the head's.
# docs/reid.md explains the keys from `bottleneck` on.
defaults:
  - _self_
  - /augment: fbaug
  - /masks: sam2

_target_: reid.task.ReidTask

masks:
  size: [384, 192] # for SAM 2. It is the crops' own shape, and gives cleaner edges than a square

model:
  backbone: resnet18.a1_in1k # any timm name
  pretrained: true
  weights: null # a file with the pretrained weights, instead of the download
  options: {} # for timm.create_model

image: {resize: [256, 128], crop: '${.resize}', interpolation: bicubic}

train:
  epochs: 30
  min_epoch_steps: 1 # on a small set, an epoch goes round again until it has this many steps
  batch_size: 32
  solver: sgd
  lr: 0.005
  head_lr_factor: 10 # the layers after the backbone learn this many times as fast
  weight_decay: 5e-4
  warmup: 0 # the share of the steps over which the rate rises
  decay: step
  label_smoothing: 0
  flip_p: 0.5
  bottleneck: true
  dilate: true
  pool_power: 1
  cosine_margin: null
  images_per_person: 1
  pair_margin: null
  shift: 0
