"""Benchmarks of domains, on small trees with the real layouts."""

from pathlib import Path

import pytest

from fbaug.errors import UserError
from fbaug.report.rows import sort_into_rows
from fbaug.report.tables import all_tables

from helpers import TINY, fbaug, make_classes, read_csv, task

QUICK = ["experiment=benchmark", "augment=moco", *TINY, "source.epochs=1", "source.min_epoch_steps=1", "adapt.epochs=1"]


def table_of(records):
    (table,) = all_tables(sort_into_rows(records))
    return table


@pytest.mark.parametrize(
    ("name", "backbone", "pairs"), [("office_home", "50", 12), ("visda", "101", 1), ("domainnet126", "50", 7)]
)
def test_each_has_its_usual_backbone_and_pairs(name, backbone, pairs):
    chosen = task("experiment=benchmark", f"data={name}")
    assert (chosen.model.backbone, len(chosen.chosen)) == (f"resnet{backbone}.tv_in1k", pairs)
    assert task("experiment=benchmark", f"data={name}", "model=resnet18").model.backbone == "resnet18.tv_in1k"


@pytest.mark.parametrize("real", ["Real World", "Real_World", "RealWorld"])
def test_office_home(real, train):
    for seed, domain in enumerate(["Art", "Clipart", "Product", real]):
        make_classes(f"data/OfficeHomeDataset_10072016/{domain}", ["Alarm_Clock", "Bed"], 3, seed=seed)
    (record,) = train(*QUICK, "data=office_home", "pairs=Ar2Rw")
    assert list(record.details["per_class"]["Ar2Rw"]) == ["Alarm_Clock", "Bed"]
    table = table_of([record])
    assert table.title.startswith("office_home, budget=paper+")
    assert (len(table.header), table.header[3], table.header[-1]) == (3 + 12 + 1, "Ar→Cl", "average")
    assert table.rows[0].count("not run") == 12


def test_visda_is_scored_by_the_mean_over_classes(train):
    make_classes("data/visda-2017/train", ["bus", "train", "truck"], 4)
    make_classes("data/visda-2017/validation", ["bus", "train"], 2, seed=1)
    make_classes("data/visda-2017/validation", ["truck"], 7, seed=2)
    Path("data/visda-2017/train/image_list.txt").touch()
    (record,) = train(*QUICK, "data=visda")
    mean = sum(record.details["per_class"]["Syn2Real"].values()) / 3
    assert record.scores["Syn2Real"]["class_mean"] == pytest.approx(mean, abs=1e-4)
    table = table_of([record])
    assert (table.header[3:], table.rows[0][3:]) == (["Syn→Real"], [f"{mean:.1f} (n=1)"])


def test_domainnet_takes_the_listed_images_and_averages_its_seven_pairs(train):
    for seed, domain in enumerate(["real", "clipart", "painting", "sketch"]):
        make_classes(f"data/domainnet-126/{domain}", ["ant", "bird", "unlisted"], 3, seed=seed)
        lines = (f"{domain}/{name}/{n}.png {label}\n" for label, name in enumerate(["ant", "bird"]) for n in range(3))
        Path(f"data/domainnet-126/{domain}_list.txt").write_text("".join(lines))
    records = train(*QUICK, "data=domainnet126")
    assert [record.data["images"] for record in records] == [6] * 7
    train(*QUICK, "data=domainnet126", "pairs=C2R")  # not one of the seven
    fbaug("report", "outputs")
    figures = {row["setting"]: row["value"] for row in read_csv("outputs/measured.csv") if row["metric"] == "accuracy"}
    mean = sum(record.scores[record.setting]["accuracy"] for record in records) / 7
    assert (len(figures), float(figures["average"])) == (9, pytest.approx(mean, abs=0.01))


def test_one_target_and_all_targets_never_share_a_table(train, tiny_pacs):
    train(*QUICK, f"data.root={tiny_pacs}", "pairs=P2S")
    records = train(*QUICK, f"data.root={tiny_pacs}", "pairs=P2ACS", "multi_target=true")
    assert sorted(record.experiment for record in records) == ["pacs", "pacs_multi"]


def test_a_copy_that_is_not_there_is_named(refused):
    assert "holds Art, Clipart, Product, Real World" in refused("train", *QUICK, "data=office_home")


@pytest.mark.parametrize(
    ("target", "seed", "cause"), [(["a", "c"], 1, "not among the classes"), (["a", "b"], 0, "copies of training")]
)
def test_a_target_with_other_classes_or_the_sources_images_is_refused(target, seed, cause):
    make_classes("d/temple", "ab", 3)
    make_classes("d/flower", target, 3, seed=seed)
    with pytest.raises(UserError, match=cause):
        task("data.root=d", f"seed={seed}").plans()
