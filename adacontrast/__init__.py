"""AdaContrast (Chen et al., CVPR 2022): adaptation without source data or target labels."""
