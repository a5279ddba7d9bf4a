# @package _global_
# The source model of paper/cpu.yaml. The recipe's way to adapt brings its own schedule; see method/guided.yaml.
defaults:
  - /preset/pacs/paper/cpu@_global_
