# What the released code runs for "Ours" in Table 4: a milder augmentation, and then Random Erasing.
defaults: [fbaug, _self_]

noise_p: 0.5
shuffle_p: 0.5
noise_area: [0.12, 0.3]
noise_std: 0.68
noise_grids: ${.grids}
grids: [[2, 2], [2, 4], [4, 2], [4, 4], [8, 2], [8, 4]]
shuffle_share: 0.5
erasing_p: 0.5
