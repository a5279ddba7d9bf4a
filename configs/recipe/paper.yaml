# @package _global_
# The paper's networks, losses and optimisers. It chooses the folder preset/<task>/paper/.
recipe: paper
