# @package _global_
# Source-free adaptation to your own images. The model file brings its network, classes and preprocessing.
defaults: [/part/adapt, _self_]

_target_: adacontrast.adapt_folder.AdaptJob
source_model: ??? # a model.pt, or the run folder that holds one

data:
  root: ??? # any folder of images
  list: null # instead of the whole folder, a file of `path label` or `path` lines with paths under the root

adapt: {epochs: 15}
