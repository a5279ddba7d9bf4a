# Algorithm 1: the paper's "Ours". The other arms start from this file.
name: fbaug
p: 0.5 # ρ
noise_p: 1.0
shuffle_p: 1.0
noise_area: [0.02, 0.4]
noise_std: 0.5
noise_grids: [8]
grids: [2, 4, 8]
shuffle_share: 1.0
shuffle_empty: true # whether an image whose mask is empty is shuffled too
erasing_p: 0.0
grayscale_p: 0.0
