# Foreground patch noise alone.
defaults: [fbaug, _self_]

shuffle_p: 0.0
