"""A torch Dataset of images with their masks, for users' own training loops."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from torch.utils.data import Dataset
from torchvision import tv_tensors

from fbaug.data.images import load_pair
from fbaug.data.labelled import read_class_folders
from fbaug.data.mask_statistics import MaskStatistics
from fbaug.data.pairing import beside, masks_beside, pair_masks
from fbaug.images.foreground import Foreground


class MaskedImageFolder(Dataset[Any]):
    """Yields `(image, mask, label)`: a uint8 `tv_tensors.Image` (3, H, W), a bool `tv_tensors.Mask` (H, W), an int.

    Args:
        root: The images. Its subfolders are the classes, in sorted order; without any, every label is -1.
        mask_root: The masks, with the images' relative paths and stems. By default the folder `<root>_masks`.
        transform: Called as `transform(image, mask, label)`, as a `v2.Compose` is; its result is the sample.
        classes: The classes to use, in the order of their labels, such as those of the training set.
        foreground: The values of the masks that are foreground, as for `load_mask`.
    """

    def __init__(
        self,
        root: str | PathLike[str],
        mask_root: str | PathLike[str] | None = None,
        transform: Callable[..., Any] | None = None,
        *,
        classes: Sequence[str] | None = None,
        foreground: Foreground | None = None,
    ) -> None:
        data = read_class_folders(Path(root), classes)
        self.images, self.classes, self.labels = data.files, list(data.classes), data.labels.tolist()
        self.transform, self.foreground = transform, foreground
        folder = Path(mask_root or masks_beside(self.images.root) or beside(Path(root), "masks"))
        self.masks = pair_masks(self.images, folder)
        MaskStatistics.of_sample(self.masks, foreground).refuse_if_misread(folder, foreground)

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Any:
        image, mask = load_pair(self.images.path(index), self.masks.path(index), self.foreground)
        sample = tv_tensors.Image(image), tv_tensors.Mask(mask), self.labels[index]
        return self.transform(*sample) if self.transform else sample
