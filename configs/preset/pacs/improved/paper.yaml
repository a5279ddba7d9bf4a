# @package _global_
# The source model of paper/paper.yaml. The recipe's way to adapt brings its own schedule; see method/guided.yaml.
defaults:
  - /preset/pacs/paper/paper@_global_
