"""U²-Net (Qin et al., 2020), full and small. Layers carry the names that its makers' checkpoints use."""

from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from pydantic import model_validator
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from fbaug.errors import UserError, some
from fbaug.masks.published import PublishedSegmenter, fetch_u2net, read_published
from fbaug.models.weights import load_completely, read_weights
from fbaug.transforms.pixels import Normalize

# Channels (in, inner, out) of stages 1 to 6 going down, then of stages 5 to 1 going up.
FULL = [(3, 32, 64), (64, 32, 128), (128, 64, 256), (256, 128, 512), (512, 256, 512), (512, 256, 512)]
FULL += [(1024, 256, 512), (1024, 128, 256), (512, 64, 128), (256, 32, 64), (128, 16, 64)]
SMALL = [(3, 16, 64), *[(64, 16, 64)] * 5, *[(128, 16, 64)] * 5]


def _down(x: Tensor) -> Tensor:
    return F.max_pool2d(x, 2, ceil_mode=True)


def _up(x: Tensor, like: Tensor) -> Tensor:
    return x if x.shape[2:] == like.shape[2:] else F.interpolate(x, like.shape[2:], mode="bilinear")


class Conv(nn.Module):
    def __init__(self, channels_in: int, channels_out: int, dilation: int = 1) -> None:
        super().__init__()
        self.conv_s1 = nn.Conv2d(channels_in, channels_out, 3, padding=dilation, dilation=dilation)
        self.bn_s1: nn.Module = nn.BatchNorm2d(channels_out)

    def fold(self) -> None:
        """Merge the BatchNorm into the convolution, for inference."""
        assert isinstance(self.bn_s1, nn.BatchNorm2d)
        self.conv_s1, self.bn_s1 = fuse_conv_bn_eval(self.conv_s1, self.bn_s1), nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.bn_s1(self.conv_s1(x)), inplace=True)


class Block(nn.Module):
    """A residual U-block. In stages 5 and 6 the maps are too small to pool, so it dilates instead."""

    def __init__(self, stage: int, channels_in: int, inner: int, channels_out: int) -> None:
        super().__init__()
        self.pools = stage < 5
        self.depth = max(8 - stage, 4)
        self.rebnconvin = Conv(channels_in, channels_out)
        for level in range(1, self.depth):
            dilation = 1 if self.pools else 2 ** (level - 1)
            outer = channels_out if level == 1 else inner
            self.add_module(f"rebnconv{level}", Conv(outer, inner, dilation))
            self.add_module(f"rebnconv{level}d", Conv(2 * inner, outer, dilation))
        self.add_module(f"rebnconv{self.depth}", Conv(inner, inner, 2 if self.pools else 8))

    def forward(self, x: Tensor) -> Tensor:
        residual = x = self.rebnconvin(x)
        skips = []
        for level in range(1, self.depth):
            x = self.get_submodule(f"rebnconv{level}")(_down(x) if self.pools and level > 1 else x)
            skips.append(x)
        x = self.get_submodule(f"rebnconv{self.depth}")(x)
        for level in range(self.depth - 1, 0, -1):
            skip = skips.pop()
            x = self.get_submodule(f"rebnconv{level}d")(torch.cat([_up(x, skip), skip], dim=1))
        return x + residual


class U2Net(nn.Module):
    """Normalised images (N, 3, H, W) -> logits of the fused saliency map (N, 1, H, W)."""

    def __init__(self, small: bool) -> None:
        super().__init__()
        channels = SMALL if small else FULL
        for stage in range(1, 7):
            self.add_module(f"stage{stage}", Block(stage, *channels[stage - 1]))
            if stage < 6:
                self.add_module(f"stage{stage}d", Block(stage, *channels[-stage]))
            self.add_module(f"side{stage}", nn.Conv2d(channels[-stage][2], 1, 3, padding=1))
        self.outconv = nn.Conv2d(6, 1, 1)

    def forward(self, images: Tensor) -> Tensor:
        x, skips = images, []
        for stage in range(1, 7):
            x = self.get_submodule(f"stage{stage}")(_down(x) if stage > 1 else x)
            skips.append(x)
        sides = []
        for stage in range(6, 0, -1):
            skip = skips.pop()
            if stage < 6:
                x = self.get_submodule(f"stage{stage}d")(torch.cat([_up(x, skip), skip], dim=1))
            sides.append(_up(self.get_submodule(f"side{stage}")(x), images))
        return self.outconv(torch.cat(sides[::-1], dim=1))


def load_u2net(weights: Path) -> U2Net:
    """Open `u2net.pth`, `u2netp.pth` or a safetensors file with their keys. The file says which size it is."""
    tensors = read_published(weights) or read_weights(weights)
    last_side = next((tensor for name, tensor in tensors.items() if name.endswith("side6.weight")), None)
    if last_side is None:
        raise UserError(f"{weights} is not a U²-Net checkpoint; it holds {some(tensors, 3)}")
    network = U2Net(small=last_side.shape[1] == SMALL[5][2])
    load_completely(network, tensors, weights, "U²-Net")
    return network.eval()


class U2NetScores(nn.Module):
    """uint8 (N, 3, H, W) -> scores (N, 1, H, W), positive on the foreground, by the makers' recipe."""

    def __init__(self, network: U2Net) -> None:
        super().__init__()
        for layer in list(network.modules()):
            if isinstance(layer, Conv):
                layer.fold()
        self.network = network
        self.normalize = Normalize()

    def forward(self, images: Tensor) -> Tensor:
        brightest = images.amax(dim=(1, 2, 3), keepdim=True).clamp(min=1)
        with torch.autocast(images.device.type, enabled=False):  # bf16 visibly changes its masks
            saliency = self.network(self.normalize(images / brightest)).sigmoid()
        # Half of the min-max stretch, without the division: a constant map gives an empty mask.
        return saliency - (saliency.amin(dim=(2, 3), keepdim=True) + saliency.amax(dim=(2, 3), keepdim=True)) / 2


class U2NetSegmenter(PublishedSegmenter):
    small: bool = False  # which of the published networks to download; a file of weights says itself which it is

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.weights and not self.weights.is_file():
            raise UserError(f"The U²-Net weights {self.weights} do not exist")
        return self

    @property
    def variant(self) -> str:
        return "u2netp" if self.small else "u2net"

    def build(self) -> U2NetScores:
        return U2NetScores(load_u2net(self.weights or fetch_u2net(self.variant)))
