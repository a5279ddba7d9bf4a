# Background patch shuffle alone.
defaults: [fbaug, _self_]

name: bps
noise_p: 0.0
