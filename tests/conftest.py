"""Runs the cmocka programs under pytest, provides the fixtures, and counts the outcomes."""

import importlib.util
import os
import re
import signal
import subprocess

import pytest
from forking import Forked
from hosting import host_sanitized

from harness import BUILD, BUILDS, Kzoo, gpu_count


class UnitTest(pytest.Item):
    """One cmocka test, from a program that its file runs once."""

    def __init__(self, *, program, test, **kwargs):
        super().__init__(**kwargs)
        self.program = program
        self.test = test

    def runtest(self):
        if not self.program.exists():
            pytest.skip("not built: cmocka is missing")
        done = self.parent.run(self.program)
        passed = re.search(rf"^ok \d+ - {self.test}$", done.stdout, re.MULTILINE)
        # A sanitizer's finding at exit belongs to no one test, and so fails them all.
        if not passed or (done.returncode != 0 and "not ok" not in done.stdout):
            pytest.fail(done.stdout + done.stderr, pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name


class UnitFile(pytest.File):
    def collect(self):
        self.runs = {}
        for build, folder in BUILDS.items():
            for test in re.findall(r"cmocka_unit_test\((\w+)\)", self.path.read_text()):
                program = folder / "tests" / self.path.stem
                yield UnitTest.from_parent(
                    self, name=f"{test}[{build}]", program=program, test=test
                )

    def run(self, program):
        if program not in self.runs:
            env = {**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"}
            self.runs[program] = subprocess.run(
                [program], env=env, capture_output=True, text=True, timeout=300, check=False
            )
        return self.runs[program]


def pytest_configure(config):
    """A background job or nohup ignores these, and so would kzoo. A handler is not inherited."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collect_file(parent, file_path):
    if file_path.parent.name == "unit" and file_path.match("test_*.c"):
        return UnitFile.from_parent(parent, path=file_path)
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a set-up stay in one process, in their order, so that it is made once."""
    for item in items:
        if item.get_closest_marker("gpu"):  # they would disturb each other's times
            item.add_marker(pytest.mark.xdist_group("gpu"))
        elif isinstance(item, UnitTest) or has_shared_fixture(item):
            item.add_marker(pytest.mark.xdist_group(item.path.name))


def has_shared_fixture(item):
    definitions = item._fixtureinfo.name2fixturedefs.values()
    return any(chain[-1].scope == "module" for chain in definitions)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and gpu_count() == 0:
        pytest.skip("needs a GPU")


@pytest.fixture(params=[pytest.param("plain", marks=pytest.mark.repeat), "sanitized"])
def kzoo(request, tmp_path):
    """kzoo with the test zoo, on the CPU, under ASan and UBSan; on request also as built."""
    return Kzoo(BUILDS[request.param] / "kzoo-test", tmp_path, hide_gpus=True)


@pytest.fixture
def hosted(kzoo):
    """The same, for tests in which Python loads the harness."""
    return host_sanitized(kzoo)


@pytest.fixture
def shipped(tmp_path):
    """The program that users get, on the CPU."""
    return Kzoo(BUILD / "kzoo", tmp_path, hide_gpus=True)


@pytest.fixture(scope="module")
def forked(tmp_path_factory):
    """kzoo for ops in Python, with PyTorch imported once for a file of tests."""
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    kzoo = Forked(tmp_path_factory.mktemp("ops"))
    yield kzoo
    kzoo.close()


@pytest.fixture
def gpu(tmp_path):
    """kzoo with the test zoo, on the default GPU."""
    return Kzoo(BUILD / "kzoo-test", tmp_path, hide_gpus=False)


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not config.option.collectonly:
        count = {kind: len(reports) for kind, reports in reporter.stats.items()}
        failed = count.get("failed", 0) + count.get("error", 0)
        print(
            f"{count.get('passed', 0)} passed, {failed} failed, {count.get('skipped', 0)} skipped"
        )
