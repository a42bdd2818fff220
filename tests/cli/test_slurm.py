"""ci/slurm/, on a real Slurm of one node that the tests start on loopback, with the CPU device."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from nights import QUICK, Night, Project, install, wrap

from harness import wait_until

DAEMONS = [shutil.which(name, path="/usr/sbin") for name in ("munged", "slurmctld", "slurmd")]
pytestmark = pytest.mark.skipif(
    not (all(DAEMONS) and shutil.which("sbatch") and shutil.which("gnuplot") and os.geteuid() == 0),
    reason="needs root, and Debian's slurmctld, slurmd, slurm-client and gnuplot",
)

CONFIGURATION = """
ClusterName=kzoo
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
GresTypes=gpu
NodeName={host} NodeAddr={address} CPUs=32 RealMemory=150000 Gres=gpu:a100:1,gpu:l4:1
PartitionName=all Nodes={host} Default=YES
"""


def free_ports():
    with socket.socket() as first, socket.socket() as second:
        for listener in (first, second):
            listener.bind(("127.0.0.1", 0))
        return [listener.getsockname()[1] for listener in (first, second)]


@pytest.fixture(scope="module")
def slurm():
    """The environment in which Slurm's commands reach this cluster, and no other."""
    munged, controller, node = DAEMONS
    host = socket.gethostname().split(".")[0]
    address = socket.gethostbyname(host)  # where the daemons will listen
    if not address.startswith("127."):
        pytest.skip("the host's name is not on loopback")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "key").write_bytes(os.urandom(64))
        (folder / "key").chmod(0o600)
        configuration = folder / "slurm.conf"
        configuration.write_text(
            CONFIGURATION.format(host=host, address=address, ports=free_ports(), folder=folder)
        )
        # Slurm asks only that a card's file is a device.
        (folder / "gres.conf").write_text(
            "Name=gpu Type=a100 File=/dev/zero\nName=gpu Type=l4 File=/dev/full\n"
        )
        env = {**os.environ, "SLURM_CONF": str(configuration)}
        quiet = {"env": env, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        files = [f"--{kind}-file={folder}/{kind}" for kind in ("key", "pid", "seed")]
        daemons = [
            subprocess.Popen([munged, "-Ff", f"--socket={folder}/munge.socket", *files], **quiet)
        ]
        try:
            wait_until((folder / "munge.socket").exists)
            daemons += [
                subprocess.Popen([program, "-D"], **quiet) for program in (controller, node)
            ]
            state = ["sinfo", "-ho", "%t"]
            wait_until(
                lambda: (
                    subprocess.run(state, env=env, capture_output=True, check=False).stdout
                    == b"idle\n"
                ),
                60,
            )
            yield {"SLURM_CONF": str(configuration)}
        finally:
            subprocess.run(["scancel", "--me"], check=False, **quiet)
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait(60)


@pytest.fixture
def fleet(slurm, tmp_path):
    night = Night(tmp_path, "ci/slurm/submit.sh", f"{QUICK} --wait yes --shards 3")
    night.env.update(slurm)
    return night


def test_the_shards_of_each_model_are_merged_and_reported(fleet):
    stages = fleet.stages("--models 'a b' --shards 2 -- ledger/cpu")
    assert {"sweep-a-1", "sweep-a-2", "sweep-b-2", "bench-b", "merge", "report"} <= set(stages)
    sweeps = fleet.sql("SELECT * FROM runs WHERE command = 'sweep'")
    assert sorted(run["shard"] for run in sweeps) == ["1/2", "1/2", "2/2", "2/2"]
    assert len({run["sweep_seed"] for run in sweeps}) == 1
    assert fleet.sql("SELECT shard FROM runs WHERE command = 'bench'") == [{"shard": None}] * 2
    assert (fleet.folder / "site" / "index.html").exists()


def test_a_missing_shard_is_named_and_past_failures_reach_the_others(fleet):
    fleet.kzoo.run("check swiglu_fwd/rare rows=21..40 cols=45 --db results.db", status=1)
    # The second shard's node dies under it.
    dies = '[ "$SLURM_ARRAY_TASK_ID" != 2 ] || exec kill -9 $PPID'
    wrap(fleet.quick_kzoo, fleet.folder / "kzoo", dies)
    failed = fleet.failed("--kzoo ./kzoo -- swiglu_fwd/rare rows=21..40 cols=45 dtype=bf16")
    assert {"sweep-cpu-1", "cpu-2", "sweep-cpu-3"} <= failed and "report" not in failed
    assert "cpu-2 (missing" in fleet.printed
    retried = fleet.sql("SELECT DISTINCT shard FROM results WHERE command = 'sweep' AND seed = 1")
    assert sorted(row["shard"] for row in retried) == ["1/3", "3/3"]


def test_jobs_that_slurm_refuses_fail_the_night(fleet):
    fleet.options = fleet.options.replace("--cpu", "")
    assert {"h100-1", "h100-3", "h100-bench"} <= fleet.failed("--models h100")


def test_an_installed_fleet_runs_a_repositorys_own_files(slurm, tmp_path):
    prefix = install(tmp_path)
    project = Project(prefix, tmp_path, "kzoo-slurm", "--wait yes --shards 1 --sbatch '--chdir /'")
    project.env.update(slurm)
    assert "first night" in project.night()
    assert project.git("status --porcelain") == ""
    stored = project.sql("SELECT DISTINCT variant, commit_id FROM results")
    assert stored == [{"variant": "mine", "commit_id": project.git("rev-parse HEAD")}]


# A node with the two cards above. Slurm says which of them a job sees.
TWO_CARDS = """#!/bin/sh
if [ "$1" = devices ]; then
    number=0
    for card in $(echo "$CUDA_VISIBLE_DEVICES" | tr , ' '); do
        [ "$card" = 0 ] && name=A100-SXM4-80GB || name=L4
        echo "{\\"id\\":\\"$number\\",\\"device\\":\\"NVIDIA $name\\"}"
        number=$((number + 1))
    done
fi
echo "$1 $2 $3 sees $CUDA_VISIBLE_DEVICES with $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_NODE" >> calls
"""


def test_a_job_gets_its_model_memory_and_cpus_on_a_mixed_node(fleet):
    (fleet.folder / "kzoo").write_text(TWO_CARDS)
    (fleet.folder / "kzoo").chmod(0o755)
    fleet.options = fleet.options.replace("--cpu", "")
    failed = fleet.failed("--kzoo ./kzoo --shards 1 --huge-budget 1m --models 'l4 a100=H100'")
    assert failed == {"gpu-a100-1", "gpu-a100-bench"}
    assert "has no H100; it sees NVIDIA A100-SXM4-80GB, NVIDIA L4" in fleet.printed
    calls = (fleet.folder / "calls").read_text().splitlines()
    assert {call for call in calls if "--device" in call} == {
        "sweep --device 0 sees 1 with 8 65536",
        "bench --device 1 sees 0,1 with 8 32768",
    }
