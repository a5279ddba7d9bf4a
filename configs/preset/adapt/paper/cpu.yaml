# @package _global_
# Source-free adaptation to your own images, in a few short epochs.
defaults:
  - _self_
  - /augment: fbaug
  - /masks: beside_or_u2net

_target_: fbaug.tasks.adapt.AdaptTask
source_model: ??? # a model.pt, or the run folder that holds one. It brings its network, classes and image size
shuffle_empty: false # an empty mask has missed the object, which a shuffle would cut up

data:
  root: ??? # any folder of images
  list: null # instead of the whole folder, a CSV table or a file of `path label` or `path` lines
  label_column: null # the heading of that table's labels, if it has several candidates

method:
  name: ${hydra:runtime.choices.method}

adapt:
  epochs: 5
  min_epoch_steps: 1 # on a small set, an epoch goes round again until it has this many steps
  batch_size: 64
  solver: sgd
  lr: 1e-3
  head_lr_factor: 10 # the layers after the backbone learn this many times as fast
  weight_decay: 1e-4
  warmup: 0 # the share of the steps over which the rate rises
  decay: cosine
  flip_p: null # as in the record beside the source model; without a record, 0
  min_crop_scale: 0.2
  momentum: 0.99 # of the momentum model
  temperature: 0.07
  neighbours: 3
  queue_size: 16384
  bank_size: 16384 # at most; a smaller target is held whole
  search: auto # FAISS where it is installed and safe, or else torch
