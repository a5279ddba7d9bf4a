# @package _global_
defaults: [/recipe/improved/paper/reid, _self_]

train: {epochs: 80, batch_size: 32, lr: 7e-4, shift: 4}
