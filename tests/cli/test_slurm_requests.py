"""What the Slurm scripts ask for, and which card they take. These need no Slurm."""

import re

import pytest
from installing import shell
from nights import Night

from harness import ROOT


def submitted(folder, line, nodes):
    """The options for CPUs and memory of the shards, the benchmark and the last job."""
    night = Night(folder, "ci/slurm/submit.sh", "--models h100")
    scripts = {"sbatch": 'echo "$*" >> jobs; echo 7', "sinfo": f"printf '{nodes}'"}
    for name, script in scripts.items():
        (night.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (night.folder / name).chmod(0o755)
    night.env["PATH"] = f"{night.folder}:{night.env['PATH']}"
    night.run(f"{night.options} {line}")
    jobs = (night.folder / "jobs").read_text().splitlines()
    return [" ".join(re.findall(r" (?:--mem|--cpus|-c)\S* (\w+)", job)) for job in jobs]


LARGE = r"64 500000 gpu:h100:8(S:0-1)\n"


@pytest.mark.parametrize(
    ("line", "nodes", "expected"),
    [
        ("", LARGE, ["8 65536M", "8 32768M", "2 4096M"]),
        ("--huge-budget 0", "", ["8 32768M", "8 32768M", "2 4096M"]),
        ("", r"4 40000 gpu:h100:1\n64 500000 gpu:h100x:8\n", ["4 36000M", "4 32768M", "2 4096M"]),
        ("--cpus 3 --mem 5G", LARGE, ["3 5G", "3 5G", "2 4096M"]),
        ("--sbatch '--mem-per-cpu 1G -c 6'", LARGE, ["1G 6"] * 3),
        ("--bench-sbatch '--mem 0'", LARGE, ["8 65536M", "8 0", "2 4096M"]),
    ],
)
def test_jobs_ask_for_what_they_need_unless_the_user_does(tmp_path, line, nodes, expected):
    assert submitted(tmp_path, line, nodes) == expected


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("--mem lots", "--mem takes"),
        ("--cpus 0", "--cpus takes"),
        ("--load gone.cu", "cannot read gone.cu"),
        ("--models 'h100 h100=NVL'", "h100 twice"),
        ("--models '../x'", "no type of GPU"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_submitted(tmp_path, line, said):
    night = Night(tmp_path, "ci/slurm/submit.sh", "--models h100")
    assert said in night.run(f"{night.options} {line}", status=2).stderr


@pytest.mark.parametrize(
    ("model", "cards", "expected"),
    [
        ("h100", "A100-SXM4-80GB, H100 80GB HBM3, H100 80GB HBM3", "1"),
        ("h100_sxm", "H100 80GB HBM3", "0"),
        ("a100_80g", "A100-SXM4-40GB, A100-SXM4-80GB", "1"),
        ("rtx4090", "GeForce RTX 4090", "0"),
        ("nvidia_h200", "GH200 480GB, H100 NVL", "has no nvidia_h200"),
        ("l4", "L40S, L40", "has no l4; it sees NVIDIA L40S, NVIDIA L40"),
        ("a10", "A100-SXM4-80GB", "has no a10"),
        ("h100", "H100 PCIe, H100 NVL", "several models"),
        ("h100", "", "it sees no GPU"),
    ],
)
def test_a_job_takes_only_a_card_of_its_model(tmp_path, model, cards, expected):
    names = filter(None, cards.split(", "))
    lines = "\n".join(f'{{"id":"{i}","device":"NVIDIA {name}"}}' for i, name in enumerate(names))
    script = 'listing() { echo "$LINES_"; }; kzoo=listing; . "$MODEL_SH"; find_model "$MODEL"'
    variables = {"LINES_": lines, "MODEL": model, "MODEL_SH": ROOT / "ci/slurm/model.sh"}
    found = expected.isdigit()
    printed = shell('bash -uc "$SCRIPT"', tmp_path, int(not found), SCRIPT=script, **variables)
    assert printed == f"{expected}\n" if found else expected in printed
