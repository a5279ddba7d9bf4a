# @package _global_
# Source-free adaptation on PACS, at the paper's budget.
defaults: [/part/adapt, _self_]

_target_: fbaug.tasks.benchmark.DomainBenchmark
multi_target: false

data:
  name: pacs
  root: data # PACS is looked for here, and downloaded if it is not found

image: {resize: 256, crop: 224, interpolation: bilinear}

source:
  epochs: {P: 10, A: 20, C: 20, S: 10} # or one number for all
  batch_size: 16
  lr: 2e-4
  head_lr_factor: 10
  weight_decay: 1e-4
  decay: cosine
  label_smoothing: 0.1
  flip_p: 0.5
  held_out: 0.1
