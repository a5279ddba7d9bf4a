backbone: resnet18.${oc.select:_resnet18_weights,tv_in1k} # any timm name works here
pretrained: true
weights: null # a file with the pretrained weights, instead of the download
options: {} # for timm.create_model, as in +model.options.drop_path_rate=0.1
