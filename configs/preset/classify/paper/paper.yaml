# @package _global_
# Supervised training on your own images.
defaults:
  - _self_
  - /augment: none
  - /masks: beside_or_u2net

_target_: fbaug.tasks.classify.ClassifyTask
shuffle_empty: false # an empty mask has missed the object, which a shuffle would cut up

data:
  root: ??? # class folders; or train/ and test/ (or val/), each with class folders
  list: null # instead of the folders, a CSV table or a file of `path label` lines, with paths under the root
  label_column: null # the heading of that table's labels, if it has several candidates
  classes: null # such as [cat,dog]; by default all that occur
  held_out: 0.2 # the share of each class that is tested on, unless there is a test/ or val/
  label_fraction: 1.0 # the share of the other images that is trained on

model:
  backbone: resnet18.tv_in1k # any timm name
  pretrained: true
  weights: null # a file with the pretrained weights, instead of the download
  options: {} # for timm.create_model

image: {resize: 256, crop: 224, interpolation: bilinear}

train:
  epochs: 10
  min_epoch_steps: 10 # on a small set, an epoch goes round again until it has this many steps
  batch_size: 32
  solver: sgd
  lr: 1e-3
  head_lr_factor: 10 # the layers after the backbone learn this many times as fast
  weight_decay: 1e-4
  warmup: 0 # the share of the steps over which the rate rises
  decay: cosine
  label_smoothing: 0.1
  flip_p: 0.5
