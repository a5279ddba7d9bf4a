# @package adapt
# AdaContrast as the paper runs it.
epochs: 100
min_epoch_steps: 1 # on a small set, an epoch goes round again until it has this many steps
batch_size: 128
lr: 2e-4
head_lr_factor: 10
weight_decay: 1e-4
decay: constant
momentum: 0.999 # of the momentum model
temperature: 0.07
neighbours: 3
queue_size: 16384
bank_size: 16384 # at most; every PACS target is held whole
search: faiss # or torch
min_crop_scale: 0.2
flip_p: 0.5
