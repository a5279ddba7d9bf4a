# Background patch shuffle alone.
defaults: [fbaug, _self_]

noise_p: 0.0
