# @package _global_
# A better model from the same trainer. The files in improved/ hold its options, for each budget and task.
defaults:
  - override /augment: improved/${task}
  - _self_

recipe: improved
