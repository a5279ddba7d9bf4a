# Random Erasing (Zhong et al., 2020).
defaults: [none, _self_]

erasing_p: 0.5
