# Foreground patch noise alone.
defaults: [fbaug, _self_]

name: fpn
shuffle_p: 0.0
