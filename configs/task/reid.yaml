# @package _global_
# Person re-identification, at the paper's budget.
_target_: reid.task.ReidJob
_resnet18_weights: a1_in1k
_sam2_size: [384, 192] # the crops' own shape: faster than 256×256, with cleaner edges

image: {resize: [256, 128], crop: '${.resize}', interpolation: bicubic}

train:
  epochs: 30
  min_epoch_steps: 1 # on a small set, an epoch goes round again until it has this many steps
  batch_size: 32
  lr: 0.005 # of the backbone; the paper's 0.05 is the head's
  head_lr_factor: 10
  weight_decay: 5e-4
  decay: step
  label_smoothing: 0.0
  flip_p: 0.5
