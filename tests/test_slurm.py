"""A sweep on real Slurm. The test starts a cluster of its own: one node, on the loopback address."""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import pytest

from fbaug.cli import main

from helpers import assert_same_weights, epochs_logged, finish, start, weights_in

PROGRAMS = ["sbatch", "slurmctld", "slurmd", "munged"]
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MailProg=/bin/true
KillWait=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4096
PartitionName=main Nodes={host} Default=YES State=UP
"""


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def cluster(monkeypatch):
    if not all(map(shutil.which, PROGRAMS)) or os.geteuid():
        pytest.skip(f"needs root, and {', '.join(PROGRAMS)}, as Debian's slurm-wlm has them")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # a socket's path must be short
        values = {"host": socket.gethostname().partition(".")[0], "user": getpass.getuser(), "folder": folder}
        (folder / "slurm.conf").write_text(CONFIG.format(ports=[free_port(), free_port()], **values))
        (folder / "key").write_bytes(os.urandom(64))
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))

        def serve(*command):
            daemon = stack.enter_context(subprocess.Popen(command))
            stack.callback(daemon.terminate)

        files = {"socket": "munge", "key-file": "key", "pid-file": "munge.pid", "seed-file": "seed"}
        serve("munged", "--foreground", "--force", *(f"--{key}={folder / name}" for key, name in files.items()))
        wait_for((folder / "munge").exists)
        serve("slurmctld", "-D")
        serve("slurmd", "-D")
        stack.callback(ask, "scancel", "--signal=KILL", "--full", "--partition=main")
        wait_for(lambda: ask("sinfo", "--noheader", "--format=%t") == "idle", 30)
        yield


def test_a_sweep_whose_jobs_are_requeued_halfway_gives_the_table_of_an_unbroken_one(cluster, train):
    sweep = ["augment=moco,fbaug", "source.epochs=1", "adapt.epochs=8", "adapt.search=torch"]
    resources = ["gpus_per_node=null", "cpus_per_task=1", "mem_gb=2"]
    process = start(*sweep, "hydra/launcher=slurm", *(f"hydra.launcher.{value}" for value in resources))

    def jobs(state):
        return ask("squeue", "--noheader", "--array", f"--states={state}", "--format=%i").split()

    def is_halfway(arm):
        assert process.poll() is None, process.communicate()[0]
        return any(epochs_logged(folder) > 3 for folder in Path("outputs/demo").glob(f"*/*/*-{arm}-*"))

    # One job is warned, as before its time limit, and requeues itself. The other is pre-empted without a warning.
    def warn(job):
        ask("scancel", "--signal=USR2", job)

    def preempt(job):
        """Slurm would grant the task a few seconds, in which it could finish, or outlive the srun that waits for it."""
        step = ask("squeue", "--noheader", f"--jobs={job}", "--format=%A") + ".0"
        tasks = [int(line.split()[0]) for line in ask("scontrol", "listpids", step).splitlines()[1:]]
        assert tasks
        ask("scontrol", "requeue", job)
        for task in tasks:
            with suppress(ProcessLookupError):
                os.kill(task, signal.SIGKILL)

    wait_for(lambda: len(jobs("running")) == 2)
    first, second = sorted(jobs("running"))
    waiting = {"moco": partial(warn, first), "fbaug": partial(preempt, second)}
    while waiting:  # either job can be halfway first
        wait_for(lambda: any(map(is_halfway, waiting)))
        waiting.pop(next(filter(is_halfway, waiting)))()
    wait_for(lambda: len(jobs("pending")) == 2)
    for job in first, second:
        ask("scontrol", "update", f"JobId={job}", "StartTime=now")  # Slurm would hold it for two minutes
    finish(process)

    logs = [path.read_text() for path in Path("outputs/sweeps").rglob("*_log.err")]
    assert ["resuming after epoch" in log for log in logs] == [True, True]
    train("-m", *sweep, output="unbroken")
    assert_same_weights(weights_in("outputs"), weights_in("unbroken"))
    for folder in "outputs", "unbroken":
        main(["report", folder])
    assert Path("outputs/tables.md").read_text() == Path("unbroken/tables.md").read_text()
