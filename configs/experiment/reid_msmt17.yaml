# @package _global_
# python train.py experiment=reid_msmt17 data.root=DIR
# MSMT17 (Wei et al., 2018), as it unpacks. It trains on the images of list_train.txt and list_val.txt.
defaults:
  - override /recipe: improved
  - override /preset: reid/${recipe}/${budget}
  - override /method: null
  - _self_

name: reid_msmt17
data:
  name: msmt17
  root: data
  folder_word: msmt
  counts: [32621, 11659, 82161] # training images, queries, gallery
  layouts:
    - &first_version
      train: [train]
      query: test
      gallery: test
      query_list: list_query.txt
      gallery_list: list_gallery.txt
      names: '(\d{1,9})_\d+_(\d{1,9})_' # 0000_000_01_0303morning_0015_0.jpg is person 0 on camera 1
    - <<: *first_version # the second has blurred faces
      train: [mask_train_v2]
      query: mask_test_v2
      gallery: mask_test_v2
