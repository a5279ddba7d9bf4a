# @package _global_
# Low and high digits over backgrounds that give their class away.
defaults:
  - _self_
  - /augment: swap
  - /masks: beside_or_u2net

_target_: fbaug.tasks.shortcut.ShortcutTask
shuffle_empty: false # an empty mask has missed the object, which a shuffle would cut up

shortcut:
  domains: [T, F] # those that the objects come from
  classes: [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]] # each of the two is made of these classes of the data
  agreement: 0.95 # the share of the training images whose background is that of their class
  object_share: [0.1, 0.9] # an object is used if its mask covers this much of its image
  held_out: 0.33 # the share of the objects that is tested on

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

image: {resize: 32, crop: 28, interpolation: bilinear}

train:
  epochs: 4
  min_epoch_steps: 100 # on a small set, an epoch goes round again until it has this many steps
  batch_size: 32
  solver: sgd
  lr: 2e-2
  head_lr_factor: 1 # the layers after the backbone learn this many times as fast
  weight_decay: 1e-4
  warmup: 0 # the share of the steps over which the rate rises
  decay: cosine
  label_smoothing: 0.1
  flip_p: 0
