# RandAugment (Cubuk et al., 2020), as torchvision has it. Each image of a batch gets a draw of its own.
_target_: torchvision.transforms.v2.RandAugment
num_ops: 2
magnitude: 9
