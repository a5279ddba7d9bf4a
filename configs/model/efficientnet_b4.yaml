# The paper uses the TensorFlow port, to which model.backbone=tf_efficientnet_b4.aa_in1k is nearest.
backbone: efficientnet_b4.ra2_in1k
options: {drop_path_rate: 0.2, bn_momentum: 0.01} # stochastic depth and BatchNorm, as in that port
