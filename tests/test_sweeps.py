"""Real processes: killed, short of disk, in parallel, and under each launcher."""

import json
import os
import resource
import signal
import struct
import sys
import time
from pathlib import Path
from unittest.mock import MagicMock, Mock

import psutil
import pytest
import torch
import yaml

from fbaug.cli import main
from fbaug.runs.tracking import Logger

from helpers import QUICK_PACS, assert_same_weights, epochs_logged, finish, records_in, start, weights_in

SHORT_DEMO = ["source.epochs=1", "adapt.epochs=2", "image.resize=16", "image.crop=12", "adapt.batch_size=128"]


def stop_when(condition, process, how):
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.005)
    os.killpg(process.pid, how)
    output, _ = process.communicate(timeout=60)
    assert process.returncode != 0
    return output


def interruptible():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it


def test_a_run_that_is_stopped_in_every_way_ends_as_an_unbroken_one(tiny_pacs, train):
    arguments = ["experiment=pacs_single", "pairs=P2S", *QUICK_PACS, "source.epochs=20", "adapt.epochs=60"]
    arguments += ["adapt.batch_size=4", f"data.root={tiny_pacs}", f"masks.root={tiny_pacs}/PACS_masks"]
    (unbroken,) = train(*arguments, output="unbroken")

    def full_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    for how, folder, epoch in [
        (signal.SIGTERM, "source", 3),
        (signal.SIGINT, "single", 5),
        (signal.SIGKILL, "single", 30),
    ]:
        process = start(*arguments, preexec_fn=interruptible)
        output = stop_when(lambda: epochs_logged(f"outputs/pacs_{folder}") >= epoch, process, how)  # noqa: B023
        assert "Traceback" not in output
    process = start(*arguments, preexec_fn=full_disk)
    output, _ = process.communicate()
    assert (process.returncode, "File too large" in output, "Traceback" in output) == (1, True, False)
    assert not records_in("outputs")

    assert "resuming after epoch" in finish(start(*arguments))
    assert_same_weights(weights_in("outputs"), weights_in("unbroken"))
    assert records_in("outputs")[0].history == unbroken.history
    states = [torch.load(next(Path(name, "pacs_single").rglob("checkpoint.pt"))) for name in ("outputs", "unbroken")]
    assert_same_weights(*([state["learner"], state["optimizer"]["state"]] for state in states))
    assert not list(Path("outputs").rglob(".partial*"))


def test_a_parallel_sweep_killed_halfway_gives_the_table_of_an_unbroken_one(train, fresh_cache):
    sweep = ["-m", "augment=moco,bps,fpn,fbaug", "seed=0,1", *SHORT_DEMO]
    parallel = [*sweep, "hydra/launcher=parallel"]
    stop_when(lambda: len(list(Path("outputs/demo").rglob("record.json"))) >= 4, start(*parallel), signal.SIGKILL)
    halfway = records_in("outputs")
    assert len(halfway) < 8
    finish(start(*parallel))
    train(*sweep, output="unbroken")

    assert all(record in records_in("outputs") for record in halfway)
    assert len(list(Path("outputs/digits_source").rglob("record.json"))) == 2
    assert_same_weights(weights_in("outputs"), weights_in("unbroken"))
    for folder in "outputs", "unbroken":
        main(["report", folder])
    assert "(n=2)" in Path("outputs/tables.md").read_text()
    assert Path("outputs/tables.md").read_text() == Path("unbroken/tables.md").read_text()


def test_submitit_requeues_a_job_and_it_resumes(tiny_pacs):
    arguments = ["experiment=pacs_single", "pairs=P2S", "augment=moco", *QUICK_PACS, f"data.root={tiny_pacs}"]
    launcher = ["-m", "hydra/launcher=submitit_local"]
    process = start(*launcher, *arguments, "adapt.epochs=60")
    while epochs_logged("outputs/pacs_single") < 4:
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.005)
    # Slurm warns a job with this signal before it takes the node away. The folder is named by the job's parent.
    (job,) = Path("outputs/sweeps").glob("*/.submitit/[0-9]*")
    psutil.Process(int(job.name)).children(recursive=True)[-1].send_signal(signal.SIGUSR2)
    finish(process)
    assert "resuming after epoch" in "".join(path.read_text() for path in job.glob("*_log.*"))
    assert len(records_in("outputs")[0].history) == 61


def test_the_slurm_preset_asks_for_a_gpu_and_requeues(capsys):
    main(["train", "hydra/launcher=slurm", "--cfg", "hydra", "-p", "hydra.launcher"])
    launcher = yaml.safe_load(capsys.readouterr().out)
    assert launcher["_target_"].endswith("SlurmLauncher")
    assert (launcher["gpus_per_node"], launcher["max_num_timeout"]) == (1, 20)


def wandb_entries(folder):
    """An offline run is a LevelDB log: blocks of 32 KiB, holding pieces with a 7-byte head."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, place, entries = next(folder.glob("*.wandb")).read_bytes(), 7, []
    while place + 7 <= len(content):
        _, length, kind = struct.unpack_from("<IHB", content, place)
        entries += [b""] if kind in (1, 2) else []  # a whole entry, or the first piece of one
        entries[-1] += content[place + 7 : (place := place + 7 + length)]
        place += -place % 32768 if -place % 32768 < 7 else 0
    return list(map(Record.FromString, entries))


def test_wandb_gets_one_run_a_job_and_stays_offline_without_a_login(tiny_pacs, tmp_path, server):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("WANDB", "NETRC"))}
    environment |= {"HOME": str(tmp_path), "WANDB_BASE_URL": server[1]}
    arguments = ["experiment=pacs_single", "pairs=[P2S,P2A]", *QUICK_PACS, "logger=wandb", "adapt.lr=1e30,1e-3"]
    process = start("-m", *arguments, f"data.root={tiny_pacs}", f"masks.root={tiny_pacs}/PACS_masks", env=environment)
    assert "kept offline" in process.communicate(timeout=300)[0]

    failed, passed = map(wandb_entries, sorted(Path("outputs/wandb").glob("offline-run-*"), key=os.path.getmtime))
    assert [[entry.exit.exit_code for entry in run if entry.HasField("exit")] for run in (failed, passed)] == [[1], [0]]
    run = next(entry.run for entry in passed if entry.HasField("run"))
    assert run.run_group == "pacs_single"
    assert json.loads(next(item.value_json for item in run.config.update if item.key == "adapt"))["lr"] == 1e-3
    items = [item for entry in passed for item in (*entry.history.item, *entry.summary.update)]
    keys = {item.key or item.nested_key[0] for item in items}
    assert {"P2S/loss", "P2A/accuracy", "pictures/P2S/augmentation", "final/P2A/accuracy"} <= keys


def test_the_script_lists_what_is_done_and_what_is_left(tiny_pacs, train):
    overrides = [*QUICK_PACS, f"masks.root={tiny_pacs}/PACS_masks", f"data.root={tiny_pacs}"]
    train("experiment=pacs_single", "pairs=[P2S,P2A]", *overrides)
    output = finish(
        start("--dry-run", "--tables", "1", "3", "--seeds", "0", "--", *overrides, script="scripts/reproduce.py")
    )
    assert "2 done, 22 left" in output


def test_a_job_that_is_started_again_resumes_its_wandb_run(monkeypatch):
    import wandb

    run = MagicMock(resumed=True, summary={"P2S/epoch": 1})
    run.__exit__.return_value = False
    monkeypatch.setattr(wandb, "init", init := Mock(return_value=run))
    monkeypatch.setattr(wandb, "login", lambda prompt: True)

    def attempt(job):
        return Logger(name="wandb", mode="online").open("group", "title", {}, Path("outputs"), job)

    with pytest.raises(SystemExit), attempt("a"):
        sys.exit()
    with attempt("b"), attempt("a") as tracker:
        for epoch in range(3):
            tracker.log("P2S", {"epoch": epoch})
    with attempt("a"):
        pass
    stopped, other, resumed, repeated = (call.kwargs["id"] for call in init.call_args_list)
    assert stopped == resumed
    assert len({stopped, other, repeated}) == 3
    assert init.call_args.kwargs["resume"] == "allow"
    run.log.assert_called_once_with({"P2S/epoch": 2})
