"""AdaContrast (Chen et al., CVPR 2022): source training, and adaptation without source data or target labels."""
