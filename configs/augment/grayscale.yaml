# Random Grayscale (Gong et al., 2021).
defaults: [none, _self_]

grayscale_p: 0.5
