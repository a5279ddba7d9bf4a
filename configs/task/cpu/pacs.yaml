# The size and length were chosen on cartoon → art painting, which is in no table.
image: {resize: 182, crop: 160}
source: {epochs: 2, batch_size: 32, lr: 1e-3}
adapt: {epochs: 2, batch_size: 32, lr: 5e-4, momentum: 0.99, decay: cosine}
