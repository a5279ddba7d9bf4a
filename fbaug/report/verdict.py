"""Whether an adaptation probably helped, from the signs in its record. No label has a part in it."""

from enum import StrEnum
from typing import Any

from fbaug.report.tables import Table

FEW_CHANGES = 5  # percent of the predictions
SETTLED = 78  # percent of an image's neighbours that share its class, from which the source model had little to mend
BROKEN_UP = 8  # points by which that agreement then falls
MOST_CLASSES = 12  # that are shown


class Verdict(StrEnum):
    BETTER = "The model has probably improved."
    SAME = "The model is about as good as it was."
    WORSE = "The model has probably become worse: it split groups of like images that the source model kept together."


def verdict(signs: dict[str, Any]) -> Verdict:
    before, after = signs["agreement"]
    if signs["changed"] < FEW_CHANGES:
        return Verdict.SAME
    return Verdict.WORSE if before >= SETTLED and before - after > BROKEN_UP else Verdict.BETTER


def verdict_table(signs: dict[str, Any]) -> Table:
    shares = signs["shares"]
    largest = sorted(shares, key=lambda name: max(shares[name]), reverse=True)[:MOST_CLASSES]
    rows = [[name, *(f"{share:.1f}" for share in shares[name])] for name in largest]
    notes = [f"These are the largest of {len(shares):,} classes."] if len(shares) > MOST_CLASSES else []
    notes += [f"{signs['changed']:.1f}% of the predictions changed.", verdict(signs)]
    return Table("Percent of the images that are predicted as each class", ["class", "before", "after"], rows, notes)
