# @package _global_
# A share of one domain's labels. Every share and arm gets 240 steps.
defaults:
  - _self_
  - /augment: fbaug
  - /masks: u2net

_target_: fbaug.tasks.labels.LabelsTask
shuffle_empty: false # an empty mask has missed the object, which a shuffle would cut up

labels:
  domain: A # the one that is trained on
  held_out: 0.2 # the share of each class that is tested on
  share: 1.0 # the share of the other images that is trained on

data: # the file in data/ fills these in; docs/extending.md explains them
  name: ${hydra:runtime.choices.data}
  root: ???
  domains: ???
  pairs: null
  metric: accuracy
  classes: null
  counts: null
  folder_words: []
  fetch: null
  url: null

model:
  backbone: resnet18.tv_in1k # any timm name
  pretrained: true
  weights: null # a file with the pretrained weights, instead of the download
  options: {} # for timm.create_model

image: {resize: 182, crop: 160, interpolation: bilinear}

train:
  epochs: 3
  min_epoch_steps: 80 # on a small set, an epoch goes round again until it has this many steps
  batch_size: 32
  solver: sgd
  lr: 1e-3
  head_lr_factor: 10 # the layers after the backbone learn this many times as fast
  weight_decay: 1e-4
  warmup: 0 # the share of the steps over which the rate rises
  decay: cosine
  label_smoothing: 0.1
  flip_p: 0.5
