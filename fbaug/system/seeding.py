"""Seeding. fbaug draws from torch's generator alone, but a user's own arm or method may use Python's or NumPy's."""

import random

import numpy as np
import torch


def seed_generators(seed: int) -> None:
    torch.manual_seed(seed % 2**63)
    random.seed(seed)
    np.random.seed(seed % 2**32)
