"""Algorithm 1 of the paper: the draws for each image, and then `where(mask, noisy, shuffled)`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor
from torchvision.transforms import v2

from fbaug.errors import UserError
from fbaug.images.pictures import Size
from fbaug.system.transfer import send
from fbaug.transforms.arguments import Grids, deviation, grid_list, share, share_range
from fbaug.transforms.kernels import (
    Patches,
    add_noise,
    full_except,
    full_where_empty,
    hide,
    in_chunks,
    move_patches,
    where,
)
from fbaug.transforms.samples import transform_sample
from fbaug.transforms.sampling import choose_grids, choose_patches, host_rng, permute_patches


class Draws(NamedTuple):
    """The random choices for a batch. An image that is in neither list stays as it is."""

    noisy_patches: list[Patches]  # whether each patch gets noise
    patch_orders: list[Patches]  # the number of the patch that moves to each place
    noise: Generator  # gives the noise itself


class DualRegionAugment(v2.Transform):
    """Noise patches on the foreground and shuffled patches behind it.

    Call it with an image (C, H, W) and its mask (H, W), or with a batch (N, C, H, W) and masks (N, H, W), which gets
    a draw per image. Images are uint8, floats in 0–1, or PIL, of any size, on the CPU or CUDA. It returns the sample
    with a new image; the mask and any labels pass through. Draws follow `torch.manual_seed`.

    Args:
        p: The paper's ρ: the probability that an image is augmented.
        noise_p: The probability that an augmented image gets the noise.
        shuffle_p: The probability that an augmented image gets the shuffle.
        noise_area: The range of the share of patches that get noise, drawn uniformly.
        noise_std: The deviation of the Gaussian noise, as a share of full scale.
        noise_grids: The grids that cut an image into patches for the noise; one is drawn for each image.
            A grid is `n` for n×n, or `(rows, columns)`.
        grids: The grids that cut an image into patches to shuffle; one is drawn for each image.
        shuffle_share: The share of the patches that take part in the shuffle.
        shuffle_empty: Whether an image whose mask is empty is shuffled, as Algorithm 1 has it. Such a mask has
            usually missed the object, which the shuffle then cuts up.
        swap: Take the patches from the background of another image of the batch, which the paper does not do.
    """

    def __init__(
        self,
        p: float = 0.5,
        *,
        noise_p: float = 1.0,
        shuffle_p: float = 1.0,
        noise_area: Sequence[float] = (0.02, 0.4),
        noise_std: float = 0.5,
        noise_grids: Grids = (8,),
        grids: Grids = (2, 4, 8),
        shuffle_share: float = 1.0,
        shuffle_empty: bool = True,
        swap: bool = False,
    ) -> None:
        super().__init__()
        self.p = share("p", p)
        self.noise_p = share("noise_p", noise_p)
        self.shuffle_p = share("shuffle_p", shuffle_p)
        self.noise_area = share_range("noise_area", noise_area)
        self.noise_std = deviation("noise_std", noise_std)
        self.noise_grids = grid_list("noise_grids", noise_grids)
        self.grids = grid_list("grids", grids)
        self.shuffle_share = share("shuffle_share", shuffle_share)
        self.shuffle_empty = shuffle_empty
        self.swap = swap
        if swap and shuffle_share < 1:
            raise UserError(f"swap replaces the whole background, so shuffle_share must be 1, not {shuffle_share}")

    def draw(self, count: int, size: Size) -> Draws:
        """The choices for `count` images. The numbers in the comments are the lines of the paper's algorithm."""
        rng = host_rng()
        is_augmented = rng.random(count) < self.p  # 1
        gets_noise = is_augmented & (rng.random(count) < self.noise_p)
        gets_shuffle = is_augmented & (rng.random(count) < self.shuffle_p)

        noisy_patches = []
        for grid, images in choose_grids(rng, self.noise_grids, size, among=gets_noise):
            areas = rng.uniform(*self.noise_area, len(images))  # 6
            noisy_patches.append(Patches(images, choose_patches(rng, grid, areas)))  # 7

        patch_orders = []
        for grid, images in choose_grids(rng, self.grids, size, among=gets_shuffle):  # 13 and 14
            patch_orders.append(Patches(images, permute_patches(rng, grid, len(images), self.shuffle_share)))  # 15
        return Draws(noisy_patches, patch_orders, noise=rng)

    def combine(self, images: Tensor, masks: Tensor, draws: Draws) -> Tensor:
        """Images (N, C, H, W) and bool masks (N, H, W) -> the augmented images."""
        noisy = add_noise(images, draws.noisy_patches, self.noise_std, draws.noise, within=masks)  # 8 to 11
        shuffled = move_patches(images, draws.patch_orders)  # 16
        if not self.shuffle_empty:
            masks = full_where_empty(masks)
        return where(masks, noisy, shuffled)  # 18 to 24

    def combine_swapped(self, images: Tensor, masks: Tensor, draws: Draws, donors: Tensor, objects: Tensor) -> Tensor:
        """As `combine`, with the patches of `donors`, whose masks are `objects`. It overwrites `donors`."""
        noisy = add_noise(images, draws.noisy_patches, self.noise_std, draws.noise, within=masks)
        if not self.shuffle_empty:
            masks, objects = full_where_empty(masks), full_where_empty(objects)
        borrowed = move_patches(hide(donors, objects), draws.patch_orders, avoid=objects)
        kept = full_except(masks, [swapped for swapped, _ in draws.patch_orders])
        return where(kept, noisy, borrowed)

    def augment_batch(self, images: Tensor, masks: Tensor) -> Tensor:
        """Augment images (N, C, H, W) with bool masks (N, H, W). Nothing is checked, so a GPU is never waited for."""
        images, size = images.detach().contiguous(), (images.shape[2], images.shape[3])

        def augment(some: Tensor, their_masks: Tensor) -> Tensor:
            return self.combine(some, their_masks, self.draw(len(some), size))

        def augment_with_swap(some: Tensor, their_masks: Tensor, donor_rows: Tensor) -> Tensor:
            donors = images.index_select(0, donor_rows), masks.index_select(0, donor_rows)
            return self.combine_swapped(some, their_masks, self.draw(len(some), size), *donors)

        if self.swap:
            return in_chunks(augment_with_swap, images, masks, send(_choose_donors(len(images)), images.device))
        return in_chunks(augment, images, masks)

    def forward(self, *inputs: Any) -> Any:
        return transform_sample(inputs if len(inputs) > 1 else inputs[0], self.augment_batch)


def _choose_donors(count: int) -> Tensor:
    """For each image of a batch, another one at random."""
    if count < 2:
        raise UserError(
            "swap takes backgrounds from other images of the batch, and this is one image alone. Apply it to a batch "
            "(N, C, H, W), after the DataLoader; drop_last=True there avoids a last batch of one"
        )
    return (torch.arange(count) + torch.randint(1, count, (count,))) % count
