"""Person re-identification: data sets, training and retrieval metrics."""

from reid.metrics import Retrieval, evaluate

__all__ = ["Retrieval", "evaluate"]
