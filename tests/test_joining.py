import weakref

import torch

from fbaug.system.joining import join


def test_the_parts_are_joined_in_order_and_let_go_as_they_come():
    whole, seen = torch.randn(11, 3), []

    def parts():
        for part in map(torch.clone, whole.split(2)):
            seen.append(weakref.ref(part))
            assert sum(earlier() is not None for earlier in seen) <= 2
            yield part

    assert torch.equal(join(parts(), 11), whole)
