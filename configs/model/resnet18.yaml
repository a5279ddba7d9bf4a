# Every preset states a ResNet-18 with its own choice of ImageNet weights, so this file changes nothing.
