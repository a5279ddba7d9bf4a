# U²-Net, the paper's segmenter (176 MB, downloaded on first use).
segmenter: u2net
weights: null # a checkpoint file, of either size, instead of the download
size: null # of the segmenter's input; by default 320
root: null # a folder of masks that exist; then nothing is predicted
foreground: null # the values of those masks that are foreground, such as [1,3] for trimaps
