# Not in the paper: the background is made of patches from another image of the batch.
defaults: [fbaug, _self_]

swap: true
noise_p: 0.0
