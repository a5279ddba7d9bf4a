# The masks in DIR_masks if that folder exists, and U²-Net's otherwise.
defaults: [u2net, _self_]

beside: true
