"""A torch Dataset of images with their masks, for users' own training loops."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from torch.utils.data import Dataset
from torchvision import tv_tensors

from fbaug.data.files import find_images
from fbaug.data.images import load_pair
from fbaug.data.labelled import class_of, label_by_folder
from fbaug.data.pairing import beside, masks_beside, pair_masks


class MaskedImageFolder(Dataset[Any]):
    """Yields `(image, mask, label)`: a uint8 `tv_tensors.Image` (3, H, W), a bool `tv_tensors.Mask` (H, W), an int.

    Args:
        root: The images. Its subfolders are the classes, in sorted order; without any, every label is -1.
        mask_root: The masks, with the images' relative paths and stems. By default the folder `<root>_masks`.
        transform: Called as `transform(image, mask, label)`, as a `v2.Compose` is; its result is the sample.
    """

    def __init__(
        self,
        root: str | PathLike[str],
        mask_root: str | PathLike[str] | None = None,
        transform: Callable[..., Any] | None = None,
    ) -> None:
        self.images = find_images(Path(root))
        self.transform = transform
        self.classes: list[str] = []
        self.labels = [-1] * len(self.images)
        if any(map(class_of, self.images.names)):
            labelled = label_by_folder(self.images)
            self.images, self.classes, self.labels = labelled.files, list(labelled.classes), labelled.labels.tolist()
        self.masks = pair_masks(
            self.images, Path(mask_root or masks_beside(self.images.root) or beside(Path(root), "masks"))
        )

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Any:
        image, mask = load_pair(self.images.path(index), self.masks.path(index))
        sample = tv_tensors.Image(image), tv_tensors.Mask(mask), self.labels[index]
        return self.transform(*sample) if self.transform else sample
