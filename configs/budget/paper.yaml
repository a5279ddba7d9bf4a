# @package _global_
# The paper's sizes and lengths, which the files in task/ hold.
budget: paper
