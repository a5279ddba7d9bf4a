# @package _global_
# Any benchmark of domains, with settings near those of AdaContrast on VisDA-C and DomainNet.
defaults:
  - _self_
  - /augment: fbaug
  - /masks: beside_or_u2net

_target_: fbaug.tasks.benchmark.BenchmarkTask
pairs: ${data.pairs} # those that are run
multi_target: false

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

method:
  name: ${hydra:runtime.choices.method}

model:
  backbone: resnet18.tv_in1k # any timm name
  pretrained: true
  weights: null # a file with the pretrained weights, instead of the download
  options: {} # for timm.create_model

image: {resize: 256, crop: 224, interpolation: bilinear}

source:
  epochs: 10
  min_epoch_steps: 10 # on a small set, an epoch goes round again until it has this many steps
  batch_size: 128
  solver: sgd
  lr: 2e-4
  head_lr_factor: 10 # the layers after the backbone learn this many times as fast
  weight_decay: 1e-4
  warmup: 0 # the share of the steps over which the rate rises
  decay: cosine
  label_smoothing: 0.1
  flip_p: 0.5
  held_out: 0.1 # the share of the source on which its best epoch is chosen

adapt:
  epochs: 15
  min_epoch_steps: 1 # on a small set, an epoch goes round again until it has this many steps
  batch_size: 128
  solver: sgd
  lr: 2e-4
  head_lr_factor: 10 # the layers after the backbone learn this many times as fast
  weight_decay: 1e-4
  warmup: 0 # the share of the steps over which the rate rises
  decay: cosine
  flip_p: ${source.flip_p}
  min_crop_scale: 0.2
  momentum: 0.999 # of the momentum model
  temperature: 0.07
  neighbours: 10
  queue_size: 16384
  bank_size: 16384 # at most; a smaller target is held whole
  search: auto # FAISS where it is installed and safe, or else torch
