# @package _global_
# python train.py experiment=reid_market
# Table 4 on Market-1501.
defaults:
  - override /preset: reid/${recipe}/${budget}
  - override /method: null
  - _self_

name: reid_market
data:
  name: market1501
  root: data
  folder_word: market
  counts: [12936, 3368, 15913] # training images, queries, and the gallery less its junk
  download: false # true accepts its research-only terms and fetches it from its makers
  url: null # of a mirror of its zip file
