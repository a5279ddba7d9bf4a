# @package _global_
# python train.py experiment=benchmark data=office_home
# Every pair of a benchmark of domains: one of the files in data/, or your own.
defaults:
  - override /preset: benchmark/${recipe}/${budget}
  - override /data: pacs
  - _self_

name: ${data.name}
