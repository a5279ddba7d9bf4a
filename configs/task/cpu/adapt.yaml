adapt: {epochs: 5, batch_size: 64, lr: 1e-3, momentum: 0.99, decay: cosine}
