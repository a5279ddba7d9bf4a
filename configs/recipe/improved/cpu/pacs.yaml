# @package _global_
# Larger images for half the epochs. Chosen on cartoon → art painting, which is in no table.
image: {resize: 182, crop: 160}
source: {epochs: 2}
adapt: {epochs: 2}
