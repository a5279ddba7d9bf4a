# @package _global_
# A better model than the paper's. It chooses the folder preset/<task>/improved/, and the guided way to adapt.
defaults:
  - override /method: guided
  - _self_

recipe: improved
