"""What pip builds from a checkout, and how that works where it is installed."""

import importlib.util
import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest
from installing import needs_programs, shell
from loading import example, write

from harness import BUILD, ROOT, SMALL, has_cuda

PIP = f"'{sys.executable}' -m pip -q %s --no-index --no-deps --no-build-isolation --no-cache-dir"
# Not imported: pip and setuptools cannot share a process.
pytestmark = [
    needs_programs("git", "make"),
    pytest.mark.skipif(
        not all(map(importlib.util.find_spec, ["pip", "setuptools"])),
        reason="needs pip and setuptools",
    ),
]


def clone(folder):
    """What a source distribution holds, so that a file which is missing from one fails a test."""
    ignored = shutil.ignore_patterns(".*", "build", "dist", "*.db", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, folder / "checkout", ignore=ignored)
    script = "from setuptools import build_meta; build_meta.build_sdist('..')"
    shell(f"'{sys.executable}' -c \"{script}\"", folder / "checkout")
    shell("tar -xf kzoo-0.1.0.tar.gz && mv kzoo-0.1.0 clone && rm -r checkout *.gz", folder)
    return folder / "clone"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """From a git URL to a wheel, and then into a folder. Only the links are made again."""
    folder = tmp_path_factory.mktemp("pip")
    commit = "git -c user.name=test -c user.email=test@example.invalid commit -qm test"
    shell(f"git init -q && git add . && {commit}", clone(folder))
    lend = 'mkdir -p lent/wheel && cp -a "$B/obj" "$B"/*.flags lent/wheel'
    shell(f"{lend} && find lent -name '*.o' -exec touch -d '1 hour' {{}} +", folder, B=BUILD)
    build = f'. "$B/settings" && DEPS=0 BUILD=$PWD/lent {PIP % "wheel"} git+file://$PWD/clone'
    shell(f"{build} && rm -rf clone lent", folder, B=BUILD)
    shell(f"{PIP % 'install'} --no-compile --target 'my site' *.whl", folder)
    return folder


def bare(folder, command):
    """With no compiler, no make and no Python on the PATH."""
    python = {"PYTHON": sys.executable, "KZOO_PYTHON": "", "PYTHONPATH": folder / "my site"}
    return shell(command, folder, PATH=folder / "my site/bin", **python)


def test_one_wheel_serves_every_python_and_says_whether_it_has_cuda(installed):
    (wheel,) = installed.glob("*.whl")
    label = r"cu\d+" if has_cuda() else "cpu"
    assert re.fullmatch(rf"kzoo-[\d.]+\+{label}-py3-none-linux_\w+\.whl", wheel.name)
    prefix = installed / "my site/kzoo/_prefix"
    for file in prefix / "bin/kzoo", *prefix.glob("lib/*.so.*"):
        found = re.findall(r"(\S+) => (.*)", shell('ldd "$F"', installed, F=file))
        outside = [name for name, path in found if not path.startswith(str(prefix))]
        assert found and all(re.match(r"lib(c|m|dl|rt|pthread)\.", name) for name in outside)


def test_the_commands_run_variants_in_the_python_that_installed_them(installed):
    pytest.importorskip("numpy")
    write(installed, "plain.py", example("python.md", "plain.py"))
    printed = bare(installed, f"kzoo bench swiglu_fwd {SMALL} --device cpu --load plain.py")
    assert "2 passed, 0 failed" in printed and (installed / "results/results.db").exists()
    for command in "kzoo-nightly", "kzoo-slurm":
        assert "--load FILE" in shell(
            f"'my site/bin/{command}' --help", installed, PYTHONPATH="my site"
        )


def test_the_command_compiles_a_copy_of_a_variant(installed):
    source = (ROOT / "zoo/swiglu/fwd/cpu.c").read_text().replace(", cpu,", ", mine,")
    write(installed, "mine.c", source)
    line = f"'my site/bin/kzoo' check swiglu_fwd/mine {SMALL} --device cpu --load mine.c"
    assert "1 passed" in shell(line, installed, PYTHONPATH="my site")


def test_the_command_ends_quietly_on_a_closed_pipe(installed):
    reader, writer = os.pipe()
    os.close(reader)
    env = {**os.environ, "PYTHONPATH": str(installed / "my site")}
    ends = [
        subprocess.run([program, "list"], env=env, stdout=writer, stderr=subprocess.PIPE)
        for program in (installed / "my site/bin/kzoo", BUILD / "kzoo")
    ]
    os.close(writer)
    assert ends[0].returncode == ends[1].returncode in (-signal.SIGPIPE, 3)


def test_python_checks_a_kernel_of_the_zoo(installed):
    pytest.importorskip("torch")
    pytest.importorskip("cloudpickle")
    script = """
        import sys, kzoo
        assert "torch" not in sys.modules and "my site" in kzoo.__file__
        import torch, kzoo.torch
        def reference(a, b):
            return torch.nn.functional.silu(a) * b
        print(kzoo.check(kzoo.torch.swiglu, reference, *torch.randn(2, 4, 50)))
    """
    write(installed, "use.py", script)
    assert bare(installed, '"$PYTHON" use.py').startswith("pass")


def test_the_python_files_alone_need_no_make(tmp_path):
    source = clone(tmp_path)
    (source / "Makefile").write_text("$(error this needs no make)")
    assert "KZOO_PYTHON_ONLY=1" in shell(f"{PIP % 'wheel'} ./clone", tmp_path, status=1)
    shell(f"KZOO_PYTHON_ONLY=1 {PIP % 'wheel'} ./clone", tmp_path)
    wheel = zipfile.ZipFile(tmp_path / "kzoo-0.1.0-py3-none-any.whl")
    files = [file for file in (source / "python/kzoo").rglob("*") if file.is_file()]
    names = sorted(name for name in wheel.namelist() if ".dist-info" not in name)
    assert names == sorted(str(file.relative_to(source / "python")) for file in files)
    entries = wheel.read("kzoo-0.1.0.dist-info/entry_points.txt").decode()
    assert "kzoo/py.typed" in names and "pytest11" in entries and "_commands" not in entries
    write(tmp_path, "plain.py", example("python.md", "plain.py"))
    shell(f"'{sys.executable}' plain.py", tmp_path, PYTHONPATH=wheel.filename)
