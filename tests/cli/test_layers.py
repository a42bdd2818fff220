"""What each folder of the harness may depend on."""

import collections
import graphlib
import re

import pytest

from harness import ROOT

SOURCES = [path for path in (ROOT / "harness").rglob("*") if path.suffix in (".c", ".h", ".cu")]


def folder_of(path):
    parts = path.relative_to(ROOT / "harness").parts
    return parts[0] if parts[0] in ("cli", "include") else parts[1]


def test_no_folders_include_each_other():
    uses = collections.defaultdict(set)
    for path in SOURCES:
        named = re.findall(r'^#include "(\w+)/', path.read_text(), re.M)
        uses[folder_of(path)] |= set(named) - {folder_of(path)}
    assert {"handle", "store"} <= uses["cli"]
    graphlib.TopologicalSorter(uses).prepare()


@pytest.mark.parametrize(
    ("forbidden", "folders"),
    [
        (r"<sqlite3\.h>|\bsqlite3_\w+|\"(SELECT|INSERT|UPDATE) ", ["cli", "engine", "common"]),
        (
            r'(?m)^[^"\n]*\b((printf|puts|putchar|exit)\(|stdout\s*=)',
            ["engine", "records", "common"],
        ),
        (r'#include "\.\.', ["cli", "engine", "records", "common"]),
    ],
    ids=["sql", "printing", "includes"],
)
def test_each_job_stays_in_its_wing(forbidden, folders):
    def offends(path):
        return re.search(forbidden, re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.S))

    inside = [path for path in SOURCES if path.relative_to(ROOT / "harness").parts[0] in folders]
    assert inside and [str(path) for path in inside if offends(path)] == []
