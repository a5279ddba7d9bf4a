# @package _global_
# python train.py experiment=reid_veri776 data.root=DIR
# VeRi-776 (Liu et al., 2016), as it unpacks. It shows vehicles, so its images are square.
defaults:
  - override /recipe: improved
  - override /preset: reid/${recipe}/${budget}
  - override /method: null
  - _self_

name: reid_veri776
data:
  name: veri776
  root: data
  folder_word: veri
  counts: [37778, 1678, 11579] # training images, queries, gallery
  layouts:
    - {train: [image_train], query: image_query, gallery: image_test}
image: {resize: 224}
masks: {size: 384}
