# @package _global_
# python train.py experiment=pacs_sweep budget=cpu
# ρ, the shuffle's grids and the noise's area, one at a time, on a pair that is in none of the paper's tables.
defaults: [pacs_single, _self_]

name: ${data.name}_sweep
pairs: [C2A]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ++augment: >-
        {}, {p: 0.2}, {p: 0.5}, {p: 1.0},
        {grids: [2]}, {grids: [4]}, {grids: [8]},
        {noise_area: [0.02, 0.1]}, {noise_area: [0.4, 0.8]}
