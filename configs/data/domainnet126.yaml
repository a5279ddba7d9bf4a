# @package _global_
# python train.py experiment=benchmark data=domainnet126 data.root=DIR
# Your own copy of DomainNet (Peng et al., 2019), with AdaContrast's lists of 126 classes beside the domains' folders.
defaults:
  - override /model: resnet50
  - _self_

data:
  root: data
  folder_words: [domainnet]
  domains: {R: real_list.txt, C: clipart_list.txt, P: painting_list.txt, S: sketch_list.txt}
  pairs: [R2C, R2P, P2C, C2S, S2P, R2S, P2R]
