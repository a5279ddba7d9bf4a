# The paper uses the TensorFlow port, to which model.backbone=tf_efficientnet_b4.aa_in1k is nearest.
defaults: [resnet18, _self_]

backbone: efficientnet_b4.ra2_in1k
