# Algorithm 1: the paper's "Ours". The paper's other arms start from this file.
_target_: fbaug.training.paper_arm.PaperArm
p: ${rho}
noise_p: 1.0
shuffle_p: 1.0
noise_area: [0.02, 0.4]
noise_std: 0.5
noise_grids: [8]
grids: [2, 4, 8]
shuffle_share: 1.0
shuffle_empty: ${shuffle_empty}
swap: false
erasing_p: 0.0
grayscale_p: 0.0
