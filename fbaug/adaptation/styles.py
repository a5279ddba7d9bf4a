"""A target can mix two styles, such as sketches among photographs. Its `styles` are the rows of each, or all rows."""

import torch
from torch import Tensor

from fbaug.adaptation.graph import centred
from fbaug.data.cache import Pixels
from fbaug.models.similarity import nearest
from fbaug.system.joining import join

FEWEST_IMAGES = 200  # of a style
MOST_CROSSING = 0.4  # of the neighbours that lie across a split, as a share of what chance would give
NEIGHBOURS, TESTED_IMAGES = 10, 10_000
FLAT = 2  # of 255: neighbouring pixels that differ by less are of one colour
ROUNDS = 20  # of 2-means
FILLING = 1 / 3  # of a style's images
RARE = 1 / 3  # of an average class's share


def find_styles(images: Pixels, points: Tensor) -> list[Tensor]:
    """The images are split by their looks, if the guide's `points` keep the two parts apart as well."""
    rows = torch.arange(len(images))
    if len(rows) < 2 * FEWEST_IMAGES:
        return [rows]
    looks = join((_looks(images[batch]) for batch in rows.split(64)), len(rows)).cpu()
    scaled = (looks - looks.mean(dim=0)) / looks.std(dim=0).clamp(min=1e-6)
    first_component = torch.linalg.eigh(scaled.T @ scaled).eigenvectors[:, -1]
    is_first = _two_means(scaled, start=scaled @ first_component > 0)
    if _crossing(points, is_first) > MOST_CROSSING:
        return [rows]
    is_first = _two_means(points.cpu(), start=is_first)  # the guide draws the line better than the looks do
    parts = [rows[is_first], rows[~is_first]]
    return parts if min(map(len, parts)) >= FEWEST_IMAGES else [rows]


def is_split_by_class(styles: list[Tensor], logits: Tensor) -> bool:
    """Whether a class fills one style and is rare in the other. Then it is that class which has a look of its own."""
    classes = logits.shape[1]
    shares = torch.stack([logits[rows].argmax(dim=1).bincount(minlength=classes) / len(rows) for rows in styles])
    return bool(((shares.amax(dim=0) > FILLING) & (shares.amin(dim=0) < RARE / classes)).any())


def centred_by_style(features: Tensor, styles: list[Tensor]) -> Tensor:
    """Unit features less what each style has in common, so that a class finds itself in the other style."""
    points = torch.empty_like(features)
    for rows in styles:
        points[rows] = centred(features[rows])
    return points


def _looks(images: Tensor) -> Tensor:
    """Brightness, saturation, roughness, flatness and contrast of each uint8 image, (N, 5)."""
    colours = images[:, :, ::4].float()
    grey = colours.mean(dim=1)
    saturation = colours.amax(dim=1) - colours.amin(dim=1)
    steps = grey.diff(dim=2).abs()
    means = [values.mean(dim=(1, 2)) for values in (grey, saturation, steps, (steps < FLAT).float())]
    return torch.stack([*means, grey.std(dim=(1, 2))], dim=1)


def _two_means(values: Tensor, start: Tensor) -> Tensor:
    """Whether each row is in the first of two clusters."""
    is_first = start
    for _ in range(ROUNDS):
        first, second = values[is_first].mean(dim=0), values[~is_first].mean(dim=0)
        is_first = (values - first).norm(dim=1) < (values - second).norm(dim=1)
    return is_first


def _crossing(points: Tensor, is_first: Tensor) -> float:
    step = 1 + len(points) // TESTED_IMAGES
    neighbours = nearest(points[::step], points, NEIGHBOURS + 1)[1][:, 1:].cpu()  # each finds itself first
    across = (is_first[neighbours] != is_first[::step, None]).float().mean()
    share = is_first.float().mean()
    return (across / (2 * share * (1 - share)).clamp(min=1e-6)).item()
