# @package _global_
# Smaller images and fewer epochs, for a machine without a GPU. It chooses preset/<task>/<recipe>/cpu.yaml.
budget: cpu
