# @package _global_
# The paper's networks, losses and optimisers, which the files in task/ hold.
recipe: paper
