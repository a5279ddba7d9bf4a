from dataclasses import astuple

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from fbaug.errors import UserError
from fbaug.models import similarity
from reid import evaluate
from reid.crops import Crops


def score_ranking(is_hit):
    """Rank-1, 5 and 10 and both average precisions of one ranked list."""
    ranks = np.flatnonzero(is_hit) + 1
    at = [hit / rank for hit, rank in enumerate(ranks, 1)]
    before = [1 if rank == 1 else hit / (rank - 1) for hit, rank in enumerate(ranks)]
    return ranks[0] <= 1, ranks[0] <= 5, ranks[0] <= 10, (np.mean(at) + np.mean(before)) / 2, np.mean(at)


def reference(queries, query_ids, query_cameras, gallery, ids, cameras):
    scores = []
    for query, person, camera in zip(queries, query_ids, query_cameras, strict=True):
        order = np.argsort(-(gallery @ query) / np.linalg.norm(gallery, axis=1), kind="stable")
        is_hit = [
            ids[row] == person for row in order if ids[row] != -1 and (ids[row], cameras[row]) != (person, camera)
        ]
        if any(is_hit):
            scores.append(score_ranking(is_hit))
    return scores and (*100 * np.mean(scores, axis=0), len(scores), len(queries) - len(scores))


def test_hits_at_ranks_1_and_3():
    # In order: the query's own camera and junk, which are dropped; a hit, a distractor, a hit.
    gallery = torch.tensor([[1.0, slope] for slope in range(5)])
    result = evaluate(torch.tensor([[1.0, 0.0]]), [7], [1], gallery, [7, -1, 7, 0, 7], [1, 2, 2, 2, 3])
    assert astuple(result) == pytest.approx((100, 100, 100, 79.17, 83.33, 1, 0), abs=0.01)


@given(
    st.integers(0, 10_000),
    st.integers(1, 12),
    st.integers(1, 60),
    st.integers(1, 6),
    st.booleans(),
    st.integers(1, 200),
)
def test_against_a_loop_over_queries(seed, queries, gallery, people, ties, chunk):
    rng = np.random.default_rng(seed)

    def side(count):
        # Signs scaled by powers of two have exact cosines, with many ties.
        exact = rng.choice([-1.0, 1.0], (count, 4)) * 2.0 ** rng.integers(3, size=(count, 1))
        return (
            exact if ties else rng.normal(size=(count, 4)),
            rng.integers(-1, people, count),
            rng.integers(3, size=count),
        )

    arguments = *side(queries), *side(gallery)
    expected = reference(*arguments)
    assume(expected)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(similarity, "CHUNK_SCORES", chunk)
        assert astuple(evaluate(*arguments)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("gallery", "ids", "cameras", "cause"),
    [
        (torch.ones(2, 3), [1, 2], [1, 2], "another camera"),
        (torch.ones(2, 4), [1, 2], [2, 2], "3 numbers"),
        (torch.ones(2, 3), [1], [2, 2], r"ids \(N,\)"),
        (torch.ones(0, 3), [], [], "N > 0"),
        (torch.full((2, 3), torch.nan), [1, 2], [2, 2], "NaN"),
    ],
)
def test_what_cannot_be_scored_is_refused(gallery, ids, cameras, cause):
    with pytest.raises(UserError, match=cause):
        evaluate(torch.ones(1, 3), [1], [1], gallery, ids, cameras)


def test_against_markets_own_good_and_junk_lists(outside):
    from scipy.io import loadmat

    root = outside("FBAUG_TEST_MARKET")
    query, gallery = Crops.read(root, ("query",)), Crops.read(root, ("bounding_box_test",))
    rng = np.random.default_rng(0)
    people = rng.normal(size=(1503, 32))
    features = [people[part.ids] + rng.normal(size=(len(part.ids), 32)) for part in (query, gallery)]
    unit = features[1] / np.linalg.norm(features[1], axis=1, keepdims=True)
    scores = []
    for name, feature in zip(query.files.names, features[0], strict=True):
        good, junk = (
            loadmat(root / "gt_query" / f"{name.partition('.')[0]}_{kind}.mat")[f"{kind}_index"].ravel().astype(int) - 1
            for kind in ("good", "junk")
        )
        order = np.argsort(-unit @ feature)
        # Their junk lists hold the same-camera images; their script adds the images of person -1.
        scores.append(score_ranking(np.isin(order[~np.isin(order, junk) & (gallery.ids[order] != -1)], good)))
    result = evaluate(features[0], query.ids, query.cameras, features[1], gallery.ids, gallery.cameras)
    assert astuple(result) == pytest.approx((*100 * np.mean(scores, axis=0), 3368, 0), abs=1e-3)
