import json
import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
import scipy.stats
from PIL import Image

from fbaug.cli import main
from fbaug.report.paper import PAIRS
from fbaug.report.plots import plots
from fbaug.report.render import as_latex, as_markdown
from fbaug.report.rows import sort_into_rows
from fbaug.report.tables import all_tables
from fbaug.runs.records import Record

from helpers import QUICK_ADAPT, QUICK_CLASSIFY, ROOT, make_classes, read_csv

STORED = Record.read(ROOT / "tests/stored/record.json")
IDS = count()


def record(arm="fbaug", setting="P2S", seed=0, accuracy=70.0, **fields):
    scores = {setting: {"accuracy": accuracy, "source_only": 30.0, "oracle": accuracy + 2}}
    plain = {"experiment": "pacs_single", "budget": "cpu", "backbone": "resnet18", "changes": {}, "scores": scores}
    plain["data"] = {"name": "pacs", "pairs": list(PAIRS), "metric": "accuracy"}
    return replace(STORED, id=str(next(IDS)), arm=arm, setting=setting, seed=seed, **plain | fields)


def cells(records, title="Table 1"):
    """The tables whose title has this start, each as {(method, figure, column): text}."""
    tables = []
    for table in all_tables(sort_into_rows(records)):
        if table.title.startswith(title):
            tables.append({})
            place, method = table.header.index("figure"), ""
            for row in table.rows:
                method = row[place - 1] or method
                for column, text in list(zip(table.header, row, strict=True))[place + 1 :]:
                    tables[-1].setdefault((method, row[place], column), text)
    return tables


def test_means_spreads_differences_and_paired_gains():
    ours = [record(seed=seed, accuracy=accuracy) for seed, accuracy in enumerate([70, 74, 90])]
    (table,) = cells([*ours, record("moco", seed=0, accuracy=69), record("moco", seed=1, accuracy=71)])
    assert table["fbaug", "ours", "P→S"] == "78.0 ± 10.6 (n=3)"
    assert table["fbaug", "paper", "P→S"] == "77.0"
    assert table["fbaug", "ours - paper", "P→S"] == "+1.0"
    assert table["fbaug", "gain over moco", "P→S"] == "+2.0 (-10.7 to +14.7, includes 0; n=2)"
    assert table["fbaug", "oracle", "P→S"] == "80.0 ± 10.6 (n=3)"
    assert table["fbaug", "ours", "P→A"] == table["fbaug", "ours", "average"] == "not run"
    assert table["nel", "paper, quoted", "average"] == "72.4"


def test_a_recipe_shares_the_table_of_its_budget_in_rows_of_its_own():
    def improved(arm, accuracy, **changes):
        settings = STORED.settings | {"adapt.lr": 1, "adapt.solver": "adam"} | changes
        return record(arm, recipe="improved", accuracy=accuracy, settings=settings, changes=changes)

    others = [improved("moco", 80), improved("fbaug", 81), improved("fbaug", 82, **{"adapt.epochs": 9})]
    (table,) = cells([record(), *others])
    rows = ["fbaug", "improved+moco", "improved+fbaug", "improved+fbaug+adapt.epochs=9"]
    assert [table[row, "ours", "P→S"][:2] for row in rows] == ["70", "80", "81", "82"]
    assert table["improved+moco", "gain over fbaug", "P→S"] == "+10.0 (n=1)"
    (ablation,) = cells([record(), record("bps"), *others], "Table 3")
    assert {method for method, _, _ in ablation} == {"bps", "fbaug"}


def test_only_tables_and_rows_with_runs_are_shown():
    (table,) = all_tables(sort_into_rows([record()]))
    assert [row[1] for row in table.rows if row[1]] == ["nel", "fbaug"]
    assert "Not run with resnet18: moco." in table.notes


def test_own_data_is_named_in_folders_and_rows_and_may_be_renamed(train):
    arguments = [*QUICK_CLASSIFY, "augment=none"]
    (first,) = train(*arguments, f"data.root={make_classes('my pets', 'ab', 2)}")
    Path("my pets").rename("animals")
    assert train(*arguments, "data.root=animals") == [first]
    assert [path.name for path in Path("outputs/classify/paper").iterdir()] == [f"my_pets-{first.setting[-6:]}"]
    main(["report", "outputs"])
    assert {row["setting"] for row in read_csv("outputs/measured.csv")} == {f"my pets-{first.setting[-6:]}"}


def test_other_methods_share_table_1_in_rows_of_their_own():
    own = {"settings": STORED.settings | {"adapt.solver": "adam"}, "inputs": STORED.inputs | {"method": "abc"}}
    runs = [record("moco"), record("none", method="tent", accuracy=60, **own), record(method="tent", **own)]
    (table,) = cells(runs)
    assert table["tent", "gain over moco", "P→S"] == "-10.0 (n=1)"
    assert table["tent+fbaug", "ours", "P→S"] == "70.0 (n=1)"
    assert ("tent+fbaug", "paper", "P→S") not in table


def test_a_users_arm_is_set_against_the_papers_even_with_the_name_of_a_quoted_row():
    (table,) = cells([record(), record("kd", accuracy=73)])
    assert table["kd", "gain over fbaug", "P→S"] == "+3.0 (n=1)"


def test_a_gains_interval_is_that_of_the_paired_t_test():
    ours, theirs = [71, 85, 62.5], [68, 81, 60]
    arms = {"fbaug": ours, "moco": theirs}
    (table,) = cells([record(arm, seed=seed, accuracy=arms[arm][seed]) for arm in arms for seed in range(3)])
    low, high = scipy.stats.ttest_rel(ours, theirs).confidence_interval()
    assert table["fbaug", "gain over moco", "P→S"] == f"+3.2 ({low:+.1f} to {high:+.1f}; n=3)"


def test_a_sweep_is_plotted_against_its_setting_and_stays_out_of_the_other_plots():
    def swept(seed=0, accuracy=70, **changes):
        changes = {f"augment.{key}": value for key, value in changes.items()}
        settings = STORED.settings | {"augment.p": 0.8, "augment.grids": [2, 4]} | changes
        return record(seed=seed, accuracy=accuracy, settings=settings, changes=changes)

    plain = {key: value for key, value in STORED.settings.items() if not key.startswith("augment.")}
    runs = [swept(), swept(p=0.2, accuracy=60), swept(p=0.2, accuracy=62, seed=1), swept(grids=[8], accuracy=50)]
    found = {plot.name: plot.panels for plot in plots(sort_into_rows([*runs, record("moco", settings=plain)]))}
    assert found["sweep-pacs_single-cpu-resnet18-augment_p.png"] == {
        "P→S": {"moco": [(None, 70, 0)], "fbaug": [(0.2, 61, pytest.approx(2**0.5)), (0.8, 70, 0)]}
    }
    assert found["sweep-pacs_single-cpu-resnet18-augment_grids.png"]["P→S"]["fbaug"] == [([2, 4], 70, 0), ([8], 50, 0)]
    assert list(found["ablation-pacs_single-cpu.png"]["P2S, resnet18"]) == ["moco", "fbaug"]


def test_an_average_needs_all_its_cells():
    whole = [record(setting=pair, accuracy=60 + place) for place, pair in enumerate(PAIRS)]
    (table,) = cells([*whole, *(record(setting=pair, seed=1, accuracy=0) for pair in PAIRS[1:])])
    assert table["fbaug", "ours", "average"] == "62.5 (n=1)"


@pytest.mark.parametrize(
    "other",
    [
        {"budget": "paper"},
        {"changes": {"adapt.epochs": 1}},
        {"settings": STORED.settings | {"adapt.epochs": 99}},
        {"inputs": STORED.inputs | {"target": "other data"}},
    ],
)
def test_budgets_and_data_are_never_mixed(other):
    tables = cells([record(), record(seed=1, accuracy=10, **other)])
    assert sorted(table["fbaug", "ours", "P→S"] for table in tables) == ["10.0 (n=1)", "70.0 (n=1)"]


def test_a_changed_augmentation_or_other_masks_get_a_row_of_their_own():
    other_masks = record(seed=2, accuracy=20, masks={"source": "sam2"})
    (table,) = cells([record(), record(seed=1, accuracy=10, changes={"augment.p": 0.3}), other_masks])
    figures = {method: text for (method, *place), text in table.items() if place == ["ours", "P→S"]}
    assert figures["fbaug+p=0.3"] == "10.0 (n=1)"
    assert figures["fbaug+masks=sam2"] == "20.0 (n=1)"


def test_reid_rows_meet_the_published_ours_and_their_baselines():
    def run(method, score):
        return record(method, "market1501", experiment="reid_market", scores={"market1501": {"map": score}})

    (table,) = cells([run("fbaug_erasing", 47.95), run("erasing", 45), run("none", 40)], "Table 4: Market")
    assert table["fbaug_erasing", "ours - paper", "mAP"] == "+1.00"
    assert table["fbaug_erasing", "gain over erasing", "mAP"] == "+2.95 (n=1)"
    assert table["erasing", "gain over none", "mAP"] == "+5.00 (n=1)"


def test_a_demo_is_never_set_beside_the_paper():
    (table,) = cells([record(experiment="demo")], "")
    assert {figure for _, figure, _ in table} == {"ours", "source only", "oracle"}


def test_a_folders_name_stays_text():
    tables = all_tables(sort_into_rows([record(setting="data-1", experiment="classify", data={"name": "<b>|50%_\\x"})]))
    assert r"&lt;b>\|50%\_\\x" in as_markdown(tables)
    assert r"$<$b$>$$|$50\%\_\textbackslash{}x" in as_latex(tables)


def test_the_command_counts_a_record_once_and_collects_it():
    record().write(Path("a/run/record.json"))
    shutil.copytree("a", "b")
    main(["report", "a", "b", "-o", "kept", "--collect"])
    rows = read_csv("kept/measured.csv")
    assert list(rows[0]) == ["experiment", "budget", "method", "backbone", "setting", "seed", "metric", "value"]
    assert list(rows[0].values()) == ["pacs_single", "cpu", "fbaug", "resnet18", "P2S", "0", "accuracy", "70.0"]
    assert len(rows) == 3
    assert len(list(Path("kept/plots").iterdir())) == 2
    assert Record.read(next(Path("kept/records").rglob("*.json"))) == Record.read(Path("a/run/record.json"))


@pytest.mark.parametrize(("text", "cause"), [("{", "not a run record"), (json.dumps({"format": 99}), "upgrade")])
def test_an_unreadable_record_is_named(text, cause, refused):
    Path("record.json").write_text(text)
    assert cause in refused("report", ".")


@pytest.mark.parametrize(
    "odd",
    [
        {"scores": {"P2S": {"accuracy": "high"}}},
        {"scores": {"P2S": {"accuracy": float("nan")}}},
        {"scores": {"P2S": {"accuracy": 7000}}},
        {"seed": None},
        {"history": []},
        {"data": {}},
        {"masks": {}},
        {"inputs": {"source": 1}},
        {"extra": 1},
    ],
)
def test_an_odd_record_is_named_and_the_others_are_reported(odd, capsys):
    record().write(Path("runs/good/record.json"))
    record(seed=1).write(path := Path("runs/odd/record.json"))
    path.write_text(json.dumps(json.loads(path.read_text()) | odd))
    main(["report", "runs"])
    assert "Left out of the report: runs/odd/record.json" in capsys.readouterr().err
    assert {row["seed"] for row in read_csv("runs/measured.csv")} == {"0"}


def test_collecting_keeps_the_records_that_are_there():
    for seed in 0, 1:
        record(seed=seed).write(Path(f"outputs{seed}/run/record.json"))
        main(["report", f"outputs{seed}", "-o", "kept", "--collect"])
    assert {row["seed"] for row in read_csv("kept/measured.csv")} == {"0", "1"}


@pytest.mark.parametrize("changes", [{"augment.p": 0.3}, {"adapt.lr": 0.1}, {"data": "partial"}])
def test_only_the_papers_setting_gets_the_papers_figure(changes):
    tables = cells([record(), record(accuracy=10, changes=changes)])
    differences = [text for table in tables for key, text in table.items() if key[1:] == ("ours - paper", "P→S")]
    assert differences == ["-7.0"]


def test_runs_of_two_revisions_of_the_method_are_never_averaged():
    old, new = record(setting="P2A"), record(inputs=STORED.inputs | {"revision": "2"})
    assert [arm.budget for arm in sort_into_rows([old, new])] == ["cpu+revision=1", "cpu+revision=2"]


def test_two_versions_of_a_folder_have_different_labels():
    runs = [record(setting=f"data-{tag}", experiment="classify", data={"name": name}) for tag, name in enumerate("aab")]
    (table,) = all_tables(sort_into_rows(runs))
    assert [row[0] for row in table.rows if row[0]] == ["a (data-0)", "a (data-1)", "b"]


@pytest.mark.parametrize("seeds", [(0, 1), (0, 0)])
def test_source_models_that_differ_only_in_their_seed_are_averaged(seeds, train):
    make_classes("d", "ab", 2)
    for name, (seed, adapt_seed, rate) in {"a": (0, seeds[0], 0.1), "b": (1, seeds[1], 0.1), "c": (2, 2, 0.2)}.items():
        train(*QUICK_CLASSIFY, "augment=none", "data.root=d", f"seed={seed}", f"train.lr={rate}", output=name)
        model = next(Path(name).rglob("model.pt"))
        records = train(*QUICK_ADAPT, "data.root=d", f"source_model={model}", f"seed={adapt_seed}")
    assert sorted(sorted(run.seed for run in arm.records) for arm in sort_into_rows(records)) == [[0, 1], [2]]


def test_market_at_the_papers_budget_is_drawn_over_the_authors_curves():
    history = [{"epoch": 1, "loss": 5.0, "accuracy": 16.0}]
    fields = {"experiment": "reid_market", "budget": "paper", "scores": {"market1501": {"map": 1}}, "history": history}
    runs = [record("erasing", "market1501", **fields), record("fbaug", "market1501", **fields)]
    panels = next(plot.panels for plot in plots(sort_into_rows(runs)) if plot.name == "market-beside-authors.png")
    ((ours, theirs),) = panels["resnet18: training loss"].values()  # the authors did not run fbaug alone
    assert (ours, theirs[0], len(theirs)) == ([(1, 5.0)], (1, 5.2633), 30)


def test_a_file_of_the_users_is_not_overwritten(refused):
    Path("tables.tex").write_text("mine")
    assert "not an earlier report" in refused("report", ".")
    assert Path("tables.tex").read_text() == "mine"


def test_the_generated_results_are_fresh():
    def contents(folder):
        texts = {name: (folder / name).read_text() for name in ("measured.csv", "tables.md", "tables.tex")}
        return texts | {path.name: Image.open(path).info["Description"] for path in folder.glob("plots/*")}

    main(["report", str(ROOT / "results"), "-o", "fresh"])
    assert contents(Path("fresh")) == contents(ROOT / "results"), "run `fbaug report`"
