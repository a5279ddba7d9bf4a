# @package _global_
# python train.py experiment=benchmark data=office_home data.root=DIR
# Your own copy of Office-Home (Venkateswara et al., 2017). Without `pairs`, all twelve are run.
defaults:
  - override /model: resnet50
  - _self_

data:
  root: data
  folder_words: [officehome]
  domains: {Ar: Art, Cl: Clipart, Pr: Product, Rw: Real World}
  counts: {Ar: 2427, Cl: 4365, Pr: 4439, Rw: 4357}
