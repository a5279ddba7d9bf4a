# The masks in DIR_masks if that folder exists, and SAM 2's otherwise.
defaults: [sam2, _self_]

beside: true
