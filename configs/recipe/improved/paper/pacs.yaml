# @package _global_
# The cpu budget's optimisers, with larger images and more epochs. An extrapolation that has not been run.
image: {resize: 330, crop: 288}
source: {epochs: 10, batch_size: 32, lr: 1e-3}
adapt: {epochs: 30, batch_size: 32, lr: 5e-4, momentum: 0.99, decay: cosine}
