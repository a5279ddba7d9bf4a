# A narrow ResNet from random weights, for the demos.
backbone: resnet10t
pretrained: false
options: {channels: [16, 32, 64, 64], stem_width: 8}
