# The baseline of supervised training: a crop and a flip only.
defaults: [fbaug, _self_]

noise_p: 0.0
shuffle_p: 0.0
