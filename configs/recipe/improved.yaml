# @package _global_
# A better model from the same trainer. It chooses the folder preset/<task>/improved/.
recipe: improved
