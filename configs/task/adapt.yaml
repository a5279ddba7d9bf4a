# @package _global_
# Source-free adaptation to your own images. The model file brings its network, classes and preprocessing.
defaults: [/part/adapt, _self_]

_target_: fbaug.tasks.adapt.AdaptJob
source_model: ??? # a model.pt, or the run folder that holds one

data:
  root: ??? # any folder of images
  list: null # instead of the whole folder, a CSV table or a file of `path label` or `path` lines
  label_column: null # the heading of that table's labels, if it has several candidates

adapt: {epochs: 15}
