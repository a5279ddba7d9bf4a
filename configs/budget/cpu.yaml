# @package _global_
# Smaller images and fewer epochs, for a machine without a GPU. The files in task/cpu/ hold them.
budget: cpu
