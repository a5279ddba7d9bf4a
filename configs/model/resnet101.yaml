backbone: resnet101.tv_in1k
