# The small U²-Net (4.7 MB).
defaults: [u2net, _self_]

small: true
