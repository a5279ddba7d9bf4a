"""Objects pasted on cuts of scikit-learn's two sample photographs, so that a background can give the class away."""

import numpy as np
from PIL import Image

from fbaug.images.pictures import image_tensor

NAMES = ("temple", "flower")
CUT_SHARE = (0.4, 0.8)  # of a photograph's height


def paste(images: np.ndarray, masks: np.ndarray, photographs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The foreground of uint8 images (N, 3, H, W), each over a random square of the photograph that it is given."""
    from sklearn.datasets import load_sample_images

    pictures = [Image.fromarray(pixels) for pixels in load_sample_images().images]
    height, width = images.shape[2:]
    backgrounds = np.empty_like(images)
    for row, number in enumerate(photographs):
        picture = pictures[number]
        side = rng.uniform(*CUT_SHARE) * picture.height
        left, top = rng.uniform(0, picture.width - side), rng.uniform(0, picture.height - side)
        cut = picture.resize((width, height), Image.Resampling.BILINEAR, (left, top, left + side, top + side))
        backgrounds[row] = image_tensor(cut).numpy()
    return np.where(masks[:, None], images, backgrounds)


def mostly_by_class(labels: np.ndarray, agreement: float, rng: np.random.Generator) -> np.ndarray:
    """For labels 0 and 1: the photograph of that number for this share of each class, and the other for the rest."""
    photographs = labels.copy()
    for label in 0, 1:
        rows = np.flatnonzero(labels == label)
        photographs[rng.choice(rows, round((1 - agreement) * len(rows)), replace=False)] = 1 - label
    return photographs
