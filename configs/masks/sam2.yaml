# SAM 2, prompted with a box around the whole crop. For people, whom U²-Net mostly misses.
segmenter: sam2
weights: null # a Hub name or a folder; by default facebook/sam2.1-hiera-tiny
size: ${oc.select:_sam2_size,512} # of the segmenter's input
root: null # a folder of masks that exist; then nothing is predicted
foreground: null # the values of those masks that are foreground, such as [1,3] for trimaps
