# @package _global_
# python train.py experiment=reid_duke data.root=DIR
# Table 4 on your own copy of DukeMTMC-reID.
defaults:
  - override /preset: reid/${recipe}/${budget}
  - override /method: null
  - _self_

name: reid_duke
data:
  name: duke
  root: data
  folder_word: duke
  counts: [16522, 2228, 17661] # training images, queries, gallery
