image: {resize: [128, 64]}
train: {epochs: 5, lr: 0.02, head_lr_factor: 2.5, decay: cosine}
