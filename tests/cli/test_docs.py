"""The tutorial does what its page shows, and the pages' links lead somewhere."""

import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest
from loading import example, needs_nvcc, write

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)
ON_THE_CPU, ON_A_GPU = (ROOT / "docs/tutorial.md").read_text().split("\n## On a GPU\n")

# ---- The tutorial ----


def apply(diff, file):
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    text = file.read_text()
    assert text.count(old) == 1, diff
    file.write_text(text.replace(old, new))


def without_measurements(text):
    """Times, and errors that depend on the host's libm, differ from one machine to the next."""
    text = re.sub(r" in [\d.]+ s\b", " in some seconds", text)
    text = re.sub(r" +TFLOP/s +of limit", "    GB/s  of copy", text)  # on a host that is very busy
    text = re.sub(r", copy [\d.]+ us.*", ", copy", text)
    text = re.sub(r"^(  \w+ +pass) .*", r"\1", text, flags=re.M)
    return re.sub(r" pass [01]\.\d\d ", " pass ", text)


def type_in(kzoo, command, shown):
    """Runs the command in a shell. It must print what is shown, where `...` is any lines."""
    env = {**kzoo.env, "PATH": f"{kzoo.program.parent}{os.pathsep}{os.environ['PATH']}"}
    del env["KZOO_DB"]
    done = subprocess.run(
        command, shell=True, cwd=kzoo.folder, env=env, capture_output=True, text=True, timeout=300
    )
    lines = without_measurements(shown).splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in lines)
    printed = f"$ {command}\n{done.stdout[-4000:]}{done.stderr}"
    assert re.fullmatch(pattern, without_measurements(done.stdout)), printed
    assert done.returncode == (1 if re.search(r" [1-9]\d* failed", shown) else 0), printed


@pytest.mark.skipif(not shutil.which("gnuplot"), reason="needs gnuplot")
def test_the_tutorial_goes_as_its_page_shows(shipped):
    source = shipped.folder / "mine.c"
    for language, block in FENCED.findall(ON_THE_CPU):
        if language == "c":
            source.write_text(block)
        elif language == "diff":
            apply(block, source)
        elif language == "console":
            for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
                type_in(shipped, *step.split("\n", 1))
    (repeat,) = re.findall(r"repeat: (kzoo .*\n)", ON_THE_CPU)
    assert f"$ {repeat}" in ON_THE_CPU
    report = shipped.folder / "plots/report"
    assert "No failures" in (report / "index.html").read_text()
    assert ">mine<" in (report / "op-swiglu_fwd.html").read_text()


def test_allclose_lets_the_tutorials_mistake_through(shipped):
    mutant = example("tutorial.md", "mine.c").replace("KZ_TUNED", "KZ_MUTANT")
    write(shipped.folder, "mine.c", mutant)
    found = shipped.one("selftest swiglu_fwd/mine --device cpu --load mine.c")
    assert (found["check"], found["allclose_caught"]) == ("poison", {"1e-4": False, "1e-2": False})


def fix_for_a_gpu():
    return dict(FENCED.findall(ON_A_GPU))["diff"]


@needs_nvcc()
def test_the_tutorials_cuda_kernel_compiles(shipped):
    apply(fix_for_a_gpu(), write(shipped.folder, "mine.cu", example("tutorial.md", "mine.cu")))
    assert shipped.one("list swiglu_fwd/mine --load mine.cu")["runs_on"] == "gpu"


@pytest.mark.gpu
def test_the_tutorials_cuda_kernel_is_wrong_until_it_is_fixed(gpu):
    source = write(gpu.folder, "mine.cu", example("tutorial.md", "mine.cu"))
    check = "check swiglu_fwd/mine dtype=f32 --load mine.cu"
    assert gpu.one(f"{check} rows=8 cols=14336")["status"] == "pass"
    assert "still poisoned" in gpu.run(f"{check} --suite edge", status=1).stdout
    apply(fix_for_a_gpu(), source)
    assert {result["status"] for result in gpu.json(f"{check} --suite edge")} == {"pass"}


# ---- Other examples ----


def test_the_docs_mutant_is_caught(shipped):
    write(shipped.folder, "wrong.c", example("selftest.md", "wrong.c"))
    assert shipped.one("selftest tree_copy/no_tail --load wrong.c")["check"] == "poison"


def test_the_readme_quotes_the_counts_of_the_selftests_page():
    page = (ROOT / "docs/selftest.md").read_text()
    caught, missed = re.search(r"^\| all \| \d+ \| (\d+) \| (\d+) ", page, re.M).groups()
    readme = " ".join((ROOT / "README.md").read_text().split())
    assert f"all {caught} deliberately wrong" in readme
    assert f"misses {missed} of them" in readme


# ---- Links ----


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    """The file and the anchor of each relative link or picture."""
    text = re.sub(r"`[^`]*`", "", prose(page))
    for target in re.findall(r"\]\(([^)\s]+)\)", text):
        if not re.match(r"\w+:", target):
            path, _, anchor = unquote(target).partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    broken = [
        f"{os.path.relpath(file, ROOT)}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    listed = re.findall(r"^\| \[.*?\]\(([^)#]*)\) \|", readme.read_text(), re.M)
    assert sorted(ROOT / path for path in listed) == sorted(others)
