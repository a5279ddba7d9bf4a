# @package _global_
# The paper's sizes and lengths. It chooses preset/<task>/<recipe>/paper.yaml.
budget: paper
