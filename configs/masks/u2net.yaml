# U²-Net, the paper's segmenter (176 MB, downloaded on first use).
_target_: fbaug.masks.u2net.U2NetSegmenter
small: false
weights: null # a checkpoint file, of either size, instead of the download
size: 320
