"""Masks, retrieval and the neighbour search."""

import importlib.util
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torchvision.transforms import functional

from bench import dense_reranking
from bench.tools import Row, figure, seconds, write_folder
from fbaug.adaptation.neighbours import faiss_search, torch_search
from fbaug.data.folders import find_images
from fbaug.masks.prediction import predict_masks
from fbaug.masks.u2net import U2Net, U2NetScores
from fbaug.system.hardware import Hardware, tune_process
from fbaug.system.storage import cache_dir
from fbaug.transforms.pixels import IMAGENET_MEAN, IMAGENET_STD
from reid import evaluate
from reid.reranking import reranked_distances


def masks(hardware: Hardware) -> Iterator[Row]:
    """U²-Net at 320 px in fp32, from JPEG files to PNG files: images per second."""
    files = find_images(write_folder(cache_dir() / "to mask", 256 if hardware.device.type == "cuda" else 4, (227, 227)))
    sizes = {"small": True, "full": False}

    @torch.no_grad()
    def one_at_a_time(network: U2Net) -> None:
        for row in range(len(files)):
            image = Image.open(files.path(row)).convert("RGB")
            pixels = functional.to_tensor(image.resize((320, 320)))
            inputs = functional.normalize(pixels / pixels.max(), IMAGENET_MEAN, IMAGENET_STD)
            saliency = network(inputs[None].to(hardware.device)).sigmoid()[0, 0].cpu()
            stretched = ((saliency - saliency.min()) / (saliency.max() - saliency.min())).numpy()
            Image.fromarray(np.asarray(Image.fromarray(stretched).resize(image.size)) > 0.5).save(
                cache_dir() / "mask.png"
            )

    def ours(segmenter: U2NetScores) -> None:
        predict_masks(files, Path(tempfile.mkdtemp(dir=cache_dir())), lambda: segmenter, (320, 320), hardware)

    plain = seconds(
        {name: partial(one_at_a_time, U2Net(small).eval().to(hardware.device)) for name, small in sizes.items()}, 3
    )
    tune_process()
    tuned = seconds({name: partial(ours, U2NetScores(U2Net(small).eval())) for name, small in sizes.items()}, 3)
    for name in sizes:
        rates = {"fbaug": figure(len(files) / tuned[name]), "one at a time": figure(len(files) / plain[name])}
        yield {"U²-Net": name, **rates, "ratio": f"{plain[name] / tuned[name]:.1f}×"}


def _numpy_loop(
    queries: np.ndarray,
    query_ids: np.ndarray,
    query_cameras: np.ndarray,
    gallery: np.ndarray,
    ids: np.ndarray,
    cameras: np.ndarray,
) -> float:
    precisions = []
    for scores, person, camera in zip(queries @ gallery.T, query_ids, query_cameras, strict=True):
        order = np.argsort(-scores)
        ranked = ids[order]
        hits = (ranked == person)[(ranked != -1) & ((ranked != person) | (cameras[order] != camera))]
        if len(ranks := np.flatnonzero(hits) + 1):
            precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    return 100 * float(np.mean(precisions))


def retrieval(hardware: Hardware) -> Iterator[Row]:
    """Scoring 512-number features with Market's shares of junk and distractors, matrix product included: seconds."""
    rng = np.random.default_rng(0)
    for queries, gallery, noise in (3368, 19732, 2.2), (3368, 19732, 1000), (200, 1000, 2.2), (128, 500_000, 2.2):
        people = rng.standard_normal((752, 512), dtype=np.float32)
        labelled = min(gallery * 2 // 3, 13115)
        all_ids = np.concatenate(
            [rng.integers(1, 751, labelled), rng.choice([-1, 0], gallery - labelled, p=[0.58, 0.42])]
        )
        arguments: list[np.ndarray] = []
        for ids in rng.choice(all_ids[:labelled], queries), np.sort(all_ids):
            features = people[ids] + noise * rng.standard_normal((len(ids), 512), dtype=np.float32)
            arguments += [
                features / np.linalg.norm(features, axis=1, keepdims=True),
                ids,
                rng.integers(6, size=len(ids)),
            ]
        ours = partial(evaluate, *(torch.from_numpy(part).to(hardware.device) for part in arguments))
        # Not in turns: NumPy's threads go on spinning after a call, and would take the cores from torch's.
        times = seconds({"fbaug": ours}, 3) | seconds({"NumPy loop": partial(_numpy_loop, *arguments)}, 3)
        case = {"queries × gallery": f"{queries:,} × {gallery:,}", "mAP": f"{ours().map_plain:.0f}"}
        yield (
            case
            | {name: figure(taken) for name, taken in times.items()}
            | {"ratio": f"{times['NumPy loop'] / times['fbaug']:.1f}×"}
        )


def reranking(hardware: Hardware) -> Iterator[Row]:
    """k-reciprocal re-ranking of 512-number features: seconds, and the largest difference between the distances."""
    for queries, gallery in (200, 1000), (3368, 15913):
        people = torch.randn(gallery // 20, 512)
        sides = [
            people[torch.randint(len(people), (count,))] + 2.2 * torch.randn(count, 512) for count in (queries, gallery)
        ]
        sides = [F.normalize(side) for side in sides]
        start = time.perf_counter()
        ours = np.stack(list(reranked_distances(*(side.to(hardware.device) for side in sides))))
        middle = time.perf_counter()
        dense = dense_reranking.reranked(sides[0].numpy(), sides[1].numpy())
        times = {"fbaug": middle - start, "dense reference": time.perf_counter() - middle}
        yield {
            "queries × gallery": f"{queries:,} × {gallery:,}",
            **{name: figure(taken) for name, taken in times.items()},
            "ratio": f"{times['dense reference'] / times['fbaug']:.1f}×",
            "difference": f"{np.abs(ours - dense).max():.0e}",
        }


def search(hardware: Hardware) -> Iterator[Row]:
    """The 3 nearest neighbours of a batch in the bank: ms."""
    searches = {"torch": torch_search} | ({"FAISS": faiss_search} if importlib.util.find_spec("faiss") else {})
    for batch, size in (32, 3929), (128, 3929), (128, 16384):
        queries, bank = (F.normalize(torch.randn(count, 256, device=hardware.device)) for count in (batch, size))
        times = seconds({name: partial(function, queries, bank, 3) for name, function in searches.items()})
        yield {"batch × bank": f"{batch} × {size:,}"} | {name: figure(1000 * taken) for name, taken in times.items()}
