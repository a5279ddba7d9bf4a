# @package _global_
defaults: [/recipe/improved/paper/reid, _self_]

train: {epochs: 4, lr: 7e-4, shift: 0}
