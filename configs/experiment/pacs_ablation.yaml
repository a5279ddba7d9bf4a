# @package _global_
# python train.py -m experiment=pacs_ablation
# Table 3. It shares its runs with pacs_single, so neither experiment repeats the other's.
defaults: [pacs_single, _self_]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      augment: moco,bps,fpn,fbaug
