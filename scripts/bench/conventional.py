"""AdaContrast as it is usually written: PIL per sample in DataLoader workers, fp32, default settings."""

from copy import deepcopy
from pathlib import Path

import torch
import torch.nn.functional as F
import torchvision
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from adacontrast.losses import info_nce
from bench.peers import PilViews
from bench.tools import seconds
from fbaug.adaptation.losses import diversity


class Target(Dataset[list[Tensor]]):
    def __init__(self, root: Path) -> None:
        self.root, self.paths = root, sorted(root.rglob("*.jpg"))
        self.views = PilViews((224, 224), 0.8, normalize=True)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> list[Tensor]:
        path = self.paths[index]
        mask = Path(f"{self.root}_masks", path.relative_to(self.root)).with_suffix(".png")
        return self.views(Image.open(path).convert("RGB").resize((256, 256)), Image.open(mask).resize((256, 256)))


def epoch_seconds(root: Path, batch_size: int, device: torch.device, rounds: int) -> float:
    """Call it in a new process."""
    loader = DataLoader(
        Target(root),
        batch_size,
        shuffle=True,
        num_workers=min(4, torch.get_num_threads()),
        drop_last=True,
        persistent_workers=True,
        multiprocessing_context="fork",
    )
    encoder = nn.Sequential(torchvision.models.resnet18(num_classes=256), nn.BatchNorm1d(256))
    student = nn.ModuleList([encoder, nn.Linear(256, 7)]).to(device)
    follower = deepcopy(student)
    optimizer = torch.optim.SGD(student.parameters(), 2e-4, momentum=0.9, nesterov=True)
    bank, votes = torch.randn(3929, 256, device=device), torch.rand(3929, 7, device=device)
    queue, queue_labels = F.normalize(torch.randn(16384, 256, device=device)), torch.randint(7, (16384,), device=device)

    def epoch() -> None:
        for views in loader:
            weak, query, key = (view.to(device) for view in views)
            with torch.no_grad():
                labels = votes[(F.normalize(student[0](weak)) @ bank.T).topk(3).indices].mean(1).argmax(1)
                for own, leading in zip(follower.parameters(), student.parameters(), strict=True):
                    own.lerp_(leading, 0.001)
                keys = F.normalize(follower[0](key))
            logits = student[1](features := student[0](query))
            contrastive = info_nce(F.normalize(features), keys, labels, queue, queue_labels, 0.07)
            optimizer.zero_grad()
            (F.cross_entropy(logits, labels) + contrastive + diversity(logits)).backward()
            optimizer.step()
            with torch.no_grad():
                queue[: len(keys)], bank[: len(keys)] = keys, F.normalize(follower[0](weak))

    return seconds({"epoch": epoch}, rounds)["epoch"]
