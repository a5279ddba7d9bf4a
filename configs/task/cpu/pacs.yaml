image: {resize: 110, crop: 96}
source: {epochs: 4, batch_size: 32, lr: 1e-3}
adapt: {epochs: 4, batch_size: 32, lr: 5e-4, momentum: 0.99, decay: cosine}
