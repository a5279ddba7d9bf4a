# SAM 2, prompted with a box around the whole crop. For people, whom U²-Net mostly misses.
_target_: fbaug.masks.sam2.Sam2Segmenter
weights: null # a Hub name or a folder; by default facebook/sam2.1-hiera-tiny
