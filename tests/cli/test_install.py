"""make install, make uninstall, and the folder of make dist."""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from installing import built_tree, lend_objects_to_dist, listing, needs_programs, shell, stage

from harness import BUILD, ROOT, has_cuda

MAKE = "make DEPS=0"
NOBODY = 65534
MINE = """import kzoo, numpy as np
@kzoo.variant("swiglu_fwd", arrays="numpy")
def theirs(t):
    t.c[...] = t.a * t.b * np.exp(-np.logaddexp(0, -t.a.astype(float)))
"""
CASE = "rows=4 cols=50 dtype=f32 --device cpu"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as two users")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """A built tree with one family and no CUDA."""
    return built_tree(tmp_path_factory, "a clone")


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    return stage(tmp_path_factory.mktemp("staged") / "kzoo")


@pytest.fixture
def public():
    """A folder that other users can reach, as pytest's own are not."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def use(prefix, folder):
    """Benches a .c and a .py variant beside the built-in one, and draws them."""
    pytest.importorskip("numpy")
    source = (ROOT / "zoo/swiglu/fwd/cpu.c").read_text().replace(", cpu,", ", mine,")
    (folder / "mine.c").write_text(source)
    (folder / "theirs.py").write_text(MINE)
    line = f'"$P/bin/kzoo" bench swiglu_fwd {CASE} --load mine.c --load theirs.py'
    assert "3 passed, 0 failed" in shell(line, folder, P=prefix)
    assert (folder / "results/results.db").exists()
    if shutil.which("gnuplot"):
        shell('"$P/bin/kzoo" report', folder, P=prefix)
        assert "theirs" in "".join(page.read_text() for page in folder.glob("plots/report/*.html"))


def needed_from_host(folder, file):
    """The shared libraries that are neither in the folder nor part of the C library."""
    found = re.findall(r"(\S+) => (.*)", shell('ldd "$F"', folder, F=folder / file))
    assert found
    outside = [name for name, path in found if not path.startswith(str(folder))]
    return [name for name in outside if not re.match(r"lib(c|m|dl|rt|pthread)\.", name)]


@pytest.mark.parametrize("source", ["clone", "dist"])
def test_it_works_from_any_folder_with_the_checkout_gone(tree, tmp_path, source):
    prefix = tmp_path / "it's a #1 prefix"
    if source == "clone":
        assert "WITHOUT CUDA" in shell(f'{MAKE} install PREFIX="$P"', tree, P=prefix)
    else:
        lend_objects_to_dist(tree)
        shell(f'{MAKE} dist CUDA=0 CFLAGS=-O0 DIST="$D"', tree, D=tmp_path)
        for file in ("bin/kzoo", "lib/libkzoo-harness.so", "lib/libkzoo.so"):
            assert needed_from_host(tmp_path / "kzoo", file) == []
        shell('make -C kzoo install PREFIX="$P" CC=false && rm -r kzoo', tmp_path, P=prefix)
    hidden = tree.rename(tree.with_name("hidden"))
    try:
        use(prefix, tmp_path)
        for command in ("kzoo-nightly", "kzoo-slurm"):
            assert "--load FILE" in shell(f'"$P/bin/{command}" --help', tmp_path, P=prefix)
        if shutil.which("pkg-config"):
            for package in ("kzoo", "kzoo-static"):
                paths = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "P": prefix}
                flags = shell(f"pkg-config --cflags --libs {package}", tmp_path, **paths).strip()
                line = f'cc "$P/share/doc/kzoo/examples/swiglu.c" {flags} && ./a.out'
                printed = shell(line, tmp_path, P=prefix, LD_LIBRARY_PATH=prefix / "lib")
                assert printed == "1.4621 -0.7152\n"
        shell('"$P/share/kzoo/uninstall.sh"', tmp_path, P=prefix)
        assert not prefix.exists()
    finally:
        hidden.rename(tree)


def test_it_says_if_the_shell_would_not_run_what_it_installed(staged, tmp_path):
    def install(prefix, *folders):
        path = ":".join([*(f"{tmp_path}/{folder}/bin" for folder in folders), "/usr/bin:/bin"])
        return shell(f'"$S/install.sh" {prefix}', tmp_path, S=staged, PATH=path)

    assert f"put {tmp_path}/old/bin on your PATH" in install("old")
    assert f"PATH, ahead of {tmp_path}/old/bin/kzoo\n" in install("new", "old", "new")
    assert "on your PATH" not in install("new", "new", "old")
    assert (tmp_path / "new/share/doc/kzoo/CHANGELOG.md").exists()


def test_the_gathered_libraries_stand_in_for_the_hosts(tree, tmp_path):
    shell(f'{MAKE} dist-libraries CUDA=0 DIST="$D"', tree, D=tmp_path)
    prefix = (tmp_path / "libraries").rename(tmp_path / "copied")
    for kind in ("static", "shared"):
        files = shell(f'mk/libraries.sh {kind} "$P"', tree, P=prefix).splitlines()
        assert len(files) >= 6 and {Path(file).parent for file in files} == {prefix / "lib"}
    sources = "".join(path.read_text() for path in (tree / "harness").rglob("*.[ch]"))
    ours = r"sqlite|yajl|csv|unist(?!d)|unitypes|popt|gelf|libelf"
    headers = sorted(set(re.findall(rf"#include <(?:{ours}).*>", sources)))
    (tmp_path / "all.c").write_text("\n".join(headers))
    read = shell('cc -M -isystem "$P/include" all.c', tmp_path, P=prefix).split()
    theirs = [path for path in read if re.search(f"/include/({ours})", path)]
    assert len(theirs) >= 7 and all(path.startswith(str(prefix)) for path in theirs)


@needs_programs("pkg-config")
def test_pkg_config_names_all_that_the_static_harness_needs(staged, tmp_path):
    paths = {"PKG_CONFIG_PATH": staged / "lib/pkgconfig"}
    flags = shell("pkg-config --static --libs kzoo-harness", tmp_path, **paths).strip()
    flags = re.sub(r"-l(kzoo\S*)", r"-l:lib\1.a", flags)
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    whole = "-Wl,--whole-archive -l:libkzoo-harness.a -Wl,--no-whole-archive"
    shell(f"cc main.c {whole} {flags} && ./a.out", tmp_path)


def test_an_installed_copy_compiles_cuda(staged, tmp_path):
    if not has_cuda():
        pytest.skip("built without CUDA")
    assert "with CUDA" in shell('"$S/install.sh" "my kzoo"', tmp_path, S=staged)
    source = (ROOT / "zoo/swiglu/fwd/naive.cu").read_text().replace(", naive,", ", mine,")
    (tmp_path / "mine.cu").write_text(source)
    assert "mine" in shell("'my kzoo/bin/kzoo' list '*/mine' --load mine.cu", tmp_path)


def test_destdir_holds_everything_and_shows_nowhere(tree, tmp_path):
    line = f'umask 077; {MAKE} %s DESTDIR="$D/staging area" PREFIX="$D/real"'
    assert "CC " not in shell(line % "install", tree, D=tmp_path)
    inside = Path(f"{tmp_path}/staging area{tmp_path}/real")
    assert [path.name for path in tmp_path.iterdir()] == ["staging area"]
    assert f"prefix={tmp_path}/real\n" in (inside / "lib/pkgconfig/kzoo.pc").read_text()
    assert shell("grep -rl 'staging area' .; find . ! -perm -444", inside) == ""
    for name in ["man/man1/kzoo.1", "bash-completion/completions/kzoo"]:
        assert (inside / "share" / name).stat().st_size
    shell(line % "uninstall", tree, D=tmp_path)
    assert not inside.exists()


def test_uninstall_leaves_what_was_the_users(staged, tmp_path):
    shell("mkdir -p bin lib/pkgconfig && touch lib/libkzoo-mine.so", tmp_path)
    before = listing(tmp_path)
    shell('"$S/install.sh" . && "$S/install.sh" "$PWD/"', tmp_path, S=staged)
    shell("touch share/kzoo/peers/mine.py", tmp_path)
    shell(f"'{sys.executable}' -m compileall -q share/kzoo/python", tmp_path)
    for said in ("removed from", "nothing is installed"):
        assert said in shell('make -C "$S" uninstall PREFIX="$PWD"', tmp_path, S=staged)
    added = ["share", "share/kzoo", "share/kzoo/peers", "share/kzoo/peers/mine.py"]
    assert listing(tmp_path) == before + added


def test_an_upgrade_drops_the_files_that_only_the_old_release_had(staged, tmp_path):
    shell('"$S/install.sh" .', tmp_path, S=staged)
    before = listing(tmp_path)
    shell("touch share/kzoo/peers/old.py", tmp_path)
    shell("echo share/kzoo/peers/old.py >> share/kzoo/installed", tmp_path)
    shell('"$S/install.sh" .', tmp_path, S=staged)
    assert listing(tmp_path) == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('"$S/install.sh" ""', "is no prefix"),
        ('"$S/install.sh" PREFIX=x', "is no prefix"),
        ("\"$S/install.sh\" 'a$b'", "cannot hold $"),
        ('cd "$S/.." && mkdir -p \'a$b\' && cd a?b && "$S/install.sh" c', "cannot hold $"),
        ('DESTDIR=x "$S/install.sh" y', "must start with /"),
        ('"$S/install.sh" "$S"', "the folder to install from"),
        ('"$S/install.sh" .', "share is not a folder"),
    ],
)
def test_a_bad_prefix_is_refused_before_anything_is_copied(staged, tmp_path, line, message):
    (tmp_path / "share").touch()
    assert message in shell(line, tmp_path, status=2, S=staged)
    assert listing(tmp_path) == ["share"]


def test_install_keeps_the_last_builds_settings_unless_given_others(tree, tmp_path):
    line = f'{MAKE} install PREFIX="$P"'
    assert "zoo/common/status.c" in shell(f"touch zoo/common/status.c && {line}", tree, P=tmp_path)
    assert (tree / "build/c.flags").read_text().count("-O0") == 1
    assert not (tree / "build/cu.flags").exists()
    shell(f"{line} COMMIT=abc123 && {line}", tree, P=tmp_path)
    assert shell("bin/kzoo --version", tmp_path) == "kzoo abc123\n"


def test_install_keeps_an_nvcc_that_has_left_the_path():
    if not has_cuda():
        pytest.skip("built without CUDA")
    line = "unset NVCC CUDA_HOME; PATH=/usr/bin:/bin mk/install/refresh.sh \"$B\" sh -c '$NVCC -V'"
    assert "release" in shell(line, ROOT, B=BUILD)


@as_root
def test_root_builds_nothing_in_a_users_tree(tree, tmp_path):
    line = f'{MAKE} install PREFIX="$P" CC=false'
    shell(f"{MAKE} CUDA=0 CFLAGS=-O0 && chown -hR {NOBODY} .", tree)
    try:
        shell(line, tree, P=tmp_path)
        assert (tmp_path / "bin/kzoo").exists() and shell("find . -user root", tree) == ""
        printed = shell(f"touch zoo/common/status.c && {line}", tree, status=2, P=tmp_path)
        assert "zoo/common/status.c changed since the last `make`" in printed
        printed = shell(f"{line} BUILD=none", tree, status=2, P=tmp_path, SUDO_USER="nobody")
        assert "run `make` as yourself first" in printed and not (tree / "none").exists()
    finally:
        shell("chown -hR 0 .", tree)


def test_folders_that_cannot_be_written(public):
    user = NOBODY if os.geteuid() == 0 else None
    stage(public / "kzoo")
    (public / "closed").mkdir(mode=0o555)
    printed = shell("../kzoo/install.sh .", public / "closed", status=2, user=user)
    assert "cannot write to" in printed and "sudo" in printed
    line = f"../kzoo/bin/kzoo %s swiglu_fwd {CASE}"
    assert "1 passed" in shell(line % "check", public / "closed", user=user)
    printed = shell(line % "bench", public / "closed", status=3, user=user)
    assert "results/results.db: Permission denied" in printed
    assert "KZOO_DB" in printed and "passed" not in printed
