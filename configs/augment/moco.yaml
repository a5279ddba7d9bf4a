# The baseline of adaptation: AdaContrast's own MoCo v2 views.
defaults: [none, _self_]
