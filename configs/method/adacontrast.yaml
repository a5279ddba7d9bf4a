# AdaContrast (Chen et al., 2022), the paper's way to adapt. Its settings are the preset's `adapt`.
_target_: adacontrast.step.AdaContrast
