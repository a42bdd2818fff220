"""The man page and the completion, which must follow the program's own tables."""

import re
import shlex
import subprocess

import pytest
from installing import needs_programs, shell

from harness import BUILD, ROOT

PAGE = BUILD / "share/man/man1/kzoo.1"
SCRIPT = BUILD / "share/bash-completion/completions/kzoo"


def commands(kzoo):
    overview = kzoo.run("--help").stdout.split("Commands:")[1].split("\n\n")[0]
    return re.findall(r"^  (\w+)", overview, re.M)


def options(kzoo, command):
    return re.findall(r"^  (--[\w-]+)", kzoo.run(f"{command} --help").stdout, re.M)


def offers(kzoo, line):
    return set(kzoo.run("complete --", *line.split(" ")).stdout.split())


def test_the_page_has_all_that_help_says(kzoo):
    page = kzoo.run("manual").stdout
    signs = {
        "(aq": "'",
        "(ga": "`",
        "(ha": "^",
        "(ti": "~",
        "(dq": '"',
        "-": "-",
        "&": "",
        "e": "\\",
    }
    page = re.sub(r"\\(\(..|.)", lambda escape: signs[escape[1]], page)
    sections = [re.sub(r"^\.(\w\w?)$", "", text, flags=re.M) for text in page.split(".SS\n")[1:]]
    for command, section in zip(commands(kzoo), sections):
        said = kzoo.run(f"{command} --help").stdout.removeprefix("kzoo ")
        words = re.sub(r"^(Usage|Options):", "", said, flags=re.M).split()
        assert section.split()[: len(words)] == words
    assert len(sections) == len(commands(kzoo))


def test_the_page_names_every_variable_of_ours():
    sources = "".join(file.read_text() for file in (ROOT / "harness").rglob("*.c"))
    assert set(re.findall(r'"(KZOO_\w+)"', sources)) <= set(re.findall(r"\w+", PAGE.read_text()))


@needs_programs("mandoc")
def test_mandoc_finds_no_fault():
    assert shell("mandoc -T lint kzoo.1", PAGE.parent) == ""


@needs_programs("man", "groff")
def test_man_finds_no_fault():
    assert shell("man --warnings -l kzoo.1 > /dev/null", PAGE.parent, MANWIDTH=80) == ""


def test_every_command_option_op_and_variant_is_offered(shipped):
    assert offers(shipped, "help ") == set(commands(shipped))
    for command in commands(shipped):
        assert offers(shipped, f"{command} --") == set(options(shipped, command))
    rows = shipped.json("list")
    assert offers(shipped, "bench ") == {row[key] for row in rows for key in ("op", "family")}
    for op in {row["op"] for row in rows}:
        own = [row for row in rows if row["op"] == op]
        assert offers(shipped, f"check {op}/") == {f"{op}/{row['variant']}" for row in own}
        settings = {f"{axis}=" for axis in own[0]["params"]}
        settings |= {f"{row['variant']}.{knob}=" for row in own for knob in row["knobs"]}
        assert {word for word in offers(shipped, f"check {op} ") if "=" in word} == settings


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--v", "--version"),
        ("bench --mode ", "cold hot"),
        ("bench --mode=h", "--mode=hot"),
        ("bench --device ", "cpu all"),
        ("bench --seed ", ""),
        ("bench --label svd ite", "iters="),
        ("bench --label svd swiglu ite", ""),
        ("bench --db ", "<file>"),
        ("bench --json=", ""),
        ("report --out ", "<folder>"),
        ("merge a.db ", "<file>"),
        ("new sv", "svd"),
        ("profile sv", "svd/"),
        ("list svd ite", ""),
        ("bench swiglu dtype=f32,b", "dtype=f32,bf16"),
        ("bench svd iters=", "iters=auto"),
        ("compare before.db nightly swiglu dt", "dtype="),
        ("bench sw*/cp", "sw*/cpu"),
        ("sweep --except svd/cp", "svd/cpu"),
        ("sweep --except=svd/cp", "--except=svd/cpu"),
        ("sweep --except=sv", "--except=svd"),
        ("nonsense ", ""),
        ("bench " + "svd " * 300 + "x" * 5000 + "/", ""),
    ],
    ids=lambda text: text[:40],
)
def test_what_is_offered(kzoo, line, expected):
    assert offers(kzoo, line) == set(expected.split())


def test_completing_runs_no_file_on_the_line(shipped):
    (shipped.folder / "mine.py").write_text("open('ran', 'w')")
    assert offers(shipped, "bench --load mine.py sv") == {"svd"}
    assert not (shipped.folder / "ran").exists()


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("ben", "bench "),
        ("bench --mode=h", "bench --mode=hot "),
        ("bench swiglu dt\tb", "bench swiglu dtype=bf16 "),
        ("bench svd iters=", "bench svd iters=auto "),
        ("bench svd k=4 --mo\tc", "bench svd k=4 --mode cold "),
        ("profile sv\tcp", "profile svd/cpu "),
        ("check '*/cp", "check '*/cpu' "),
        ("bench --db my", r"bench --db my\ data.npy "),
        ("bench --input a=my", r"bench --input a=my\ data.npy "),
        ("bench my", "bench my"),
    ],
)
@needs_programs("bash")
def test_the_tab_key(tmp_path, typed, completed):
    """The line is completed by readline itself, and then printed in place of being run."""
    (tmp_path / "my data.npy").touch()
    keys = f"""source {shlex.quote(str(SCRIPT))}; PATH={shlex.quote(str(BUILD))}:$PATH
        bind -x '"\\C-t": echo "[$READLINE_LINE]"; READLINE_LINE='\nkzoo {typed}\t\x14\n"""
    done = subprocess.run(
        ["bash", "--norc", "-i"],
        input=keys,
        cwd=tmp_path,
        env={"PATH": "/usr/bin:/bin", "INPUTRC": "/dev/null", "HISTFILE": "", "TERM": "dumb"},
        capture_output=True,
        text=True,
        start_new_session=True,
        timeout=60,
        check=False,
    )
    assert done.stdout == f"[kzoo {completed}]\n", done.stderr
