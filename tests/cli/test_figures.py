"""`make figures` and `make plots`, in a copy of the tree with made-up runs."""

import re
import shutil
import sys
from xml.etree import ElementTree

import installing
import pytest
from publishing import COMMIT, Export
from sites import SVG, needs_gnuplot

from harness import BUILD, ROOT

pytestmark = needs_gnuplot
FAMILIES = ("swiglu", "svd", "tree", "tree-training", "hs", "replay")
PAGES = ["README.md", *(f"docs/{name}.md" for name in FAMILIES)]
PICTURE = "docs/images/headline.svg"


class Clone:
    def __init__(self, folder):
        self.folder = folder
        self.published = folder / "results/published"
        installing.copy_tree(folder, "docs", "README.md")
        (folder / "build").mkdir()
        (folder / "build/kzoo").symlink_to(BUILD / "kzoo")
        self.h100, self.h200 = Export("NVIDIA H100 80GB HBM3"), Export("NVIDIA H200", scale=0.5)

    def publish(self):
        self.h100.write(self.published / "h100.jsonl")
        self.h200.write(self.published / "h200.jsonl")
        self.h200.write_xgboost(self.published / "xgboost/h200.jsonl")
        return self

    def make(self, words, status=0, **variables):
        settings = dict(CUDA=0, DEPS=0, PYTHON=sys.executable, **variables)
        return installing.shell(f"make -o build/kzoo {words}", self.folder, status, **settings)

    def read(self, name):
        return (self.folder / name).read_text()

    def pages(self):
        return {page: self.read(page) for page in PAGES}

    def rows(self, page, region):
        """The cells of a region's table, with its headings first."""
        text = self.read(page).split(f"<!-- figures: {region} -->")[1].split("<!-- end -->")[0]
        lines = [line for line in text.splitlines() if line.startswith("| ")]
        return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]

    def labels(self):
        found = ElementTree.parse(self.folder / PICTURE).iter(SVG + "text")
        return ["".join(label.itertext()).strip() for label in found]

    def refuses(self, message):
        before = self.pages()
        assert message in self.make("figures", status=2)
        assert self.pages() == before


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path)


def skip(results):
    for result in results:
        result["status"] = "skip"
        del result["median_us"], result["mode"]


def test_the_headline_gives_each_cards_time_and_gains(clone):
    clone.h200.find("replay_append", "indexing", batch=65536)[0]["median_us"] = 40
    clone.publish().make("figures")
    rows = [row[1:] for row in clone.rows("README.md", "headline")]
    assert rows[0][:2] == ["H100", "H200"]
    assert rows[1] == ["100 µs", "50.0 µs", "10.0× / 10.0×", "3.00× / 3.00× `compile`", "90% / 90%"]
    assert rows[3] == rows[1]
    assert rows[5][3:] == rows[6][3:] == ["– / 21.0× XGBoost †", ""]
    assert rows[7] == ["200 µs", "100 µs", "10.0× / 10.0×", "– / 1.24× aihwkit †", ""]
    assert rows[8][3] == "3.00× `memcpy` / 0.800× `indexing`"
    assert "† Measured separately, on the same model" in clone.read("README.md")
    assert {"H100", "H200", "3.00× cusolver", "21.0× XGBoost †"} <= set(clone.labels())
    assert clone.make("figures") == ""


def test_a_round_meets_xgboosts_time_on_its_own_card_alone(clone):
    clone.publish().make("figures")
    rows = [row[1:] for row in clone.rows("docs/tree-training.md", "rounds")]
    assert rows[1] == ["H100", "1,000", "100", "", "", "64", ""]
    assert rows[4] == ["H200", "500", "50.0", "1,050", "21.0×", "1,024", "60"]
    (clone.published / "xgboost/h200.jsonl").write_text("{}")
    clone.refuses("is not what tree_xgboost.py prints")


def test_a_lower_precision_is_noted(clone):
    for run in (clone.h100, clone.h200):
        for result in run.results:
            result["precision"] = "tf32" if result["variant"] == "tf32" else "f32"
        for result in run.find("swiglu_fwd", "compile", dtype="bf16"):
            result["precision"] = "storage"
    clone.publish().make("figures")
    headline = clone.rows("README.md", "headline")
    assert headline[1][4] == "3.00× / 3.00× `compile` (storage)"
    assert headline[2][4] == "3.00× / 3.00× `compile`"
    assert clone.rows("docs/swiglu.md", "forward")[1][2:6] == [
        "1,000",
        "100",
        "300 (storage)",
        "400",
    ]
    assert clone.rows("docs/swiglu.md", "means")[0][2] == "against `compile` (storage)"
    assert "(tf32)" not in clone.read("docs/svd.md")
    assert "3.00× compile (storage)" in clone.labels()


def test_a_rounds_steps_come_from_its_kernels(clone):
    for result in clone.h200.find("tree_round", "fused"):
        times = {"build<1>": 10, "tree::build<2>": result["params"]["depth"], "route": 5}
        result["kernels"] = {name: {"time_us": time} for name, time in times.items()}
    clone.publish().make("figures")
    assert clone.rows("docs/tree-training.md", "kernels")[1:] == [
        ["`build`", "16.0", "20.0", "16.0", "20.0"],
        ["`route`", "5.00", "5.00", "5.00", "5.00"],
    ]


def test_batches_and_returns_are_told_from_the_plain_cases(clone):
    skip(clone.h100.find("svd", "naive", batch=64))
    clone.h100.find("svd", "tf32", batch=64)[0]["median_us"] = 30
    clone.h100.find("svd", "tf32", dtype="bf16")[0]["median_us"] = 70
    clone.h100.find("replay_sample", "tiles", steps=3)[0]["median_us"] = 180
    clone.publish().make("figures")
    batches = clone.rows("docs/svd.md", "batches")
    assert batches[3][4] == "0.0700"
    assert batches[5] == ["64 of 2048 × 768, 32", "H100", "", "0.200", "0.0300", "0.300", "10.0×"]
    assert {row[4] for row in clone.rows("docs/svd.md", "times")[1::2]} == {"0.100"}
    assert clone.rows("docs/replay.md", "returns")[1][-1] == "50%"
    assert {row[-1] for row in clone.rows("docs/replay.md", "times")[1:]} == {"90%"}


def test_a_run_that_is_older_than_a_table_is_left_out_of_it(clone):
    before = clone.rows("docs/swiglu.md", "quant")
    for run, cards in ((clone.h100, {"H200"}), (clone.h200, set())):
        shutil.copy(ROOT / "docs/swiglu.md", clone.folder / "docs")
        run.results = [result for result in run.results if result["op"] != "swiglu_quant"]
        clone.publish().make("figures")
        rows = clone.rows("docs/swiglu.md", "quant")
        assert {row[1] for row in rows[1:]} == cards if cards else rows == before
        assert not any("FP8" in row[0] for row in clone.rows("README.md", "headline"))


def test_the_families_tables_hold_every_variant(clone):
    clone.h100.find("hs_update", "bitwise", batch=1, x_size=512, half_select=0)[0]["median_us"] = 7
    clone.publish().make("figures")
    assert f"H200: driver 580.1, CUDA 13.0, commit `{COMMIT[:10]}`" in clone.read("docs/svd.md")
    assert clone.rows("docs/svd.md", "times")[:2] == [
        ["shape, k", "card", "`naive`", "`f32`", "`tf32`", "`cusolver`", "against the best peer"],
        ["1024 × 1024, 32", "H100", "1.00", "0.200", "0.100", "0.300", "3.00×"],
    ]
    assert clone.rows("docs/svd.md", "residuals")[1][2:] == ["1.0010", "1.0002", "1.0001", "1.0003"]
    assert clone.rows("docs/tree.md", "ops")[-1][2:4] == ["500", "`shared` 100, `staged` 50.0"]
    assert [row[-1] for row in clone.rows("docs/tree.md", "histogram")[1:3]] == ["", "1,050"]
    assert clone.rows("docs/hs.md", "both")[1:3] == [
        ["512², 1", "H100", "200", "107", ""],
        ["", "H200", "100", "100", "55"],
    ]
    append = ["2.50", "1,000", "`spans` 100", "`indexing` 400, `memcpy` 300", "90.0", "90%"]
    assert clone.rows("docs/replay.md", "times")[1][2:] == append


def test_only_verified_cold_times_at_the_default_knobs_count(clone):
    skip(clone.h100.find("swiglu_fwd", "liger", dtype="bf16"))
    clone.h100.find("swiglu_fwd", "liger", dtype="f32")[0]["median_us"] = 900
    clone.h100.find("swiglu_fwd", "compile", rows=16)[0]["status"] = "unverified"
    (vector,) = clone.h100.find("swiglu_fwd", "vector", rows=16)
    for other in ({"mode": "hot"}, {"knobs": {"block": 64}}):
        clone.h100.results.append({**vector, "median_us": 1, **other})
    clone.h200.results = [result for result in clone.h200.results if result["role"] != "peer"]
    clone.publish().make("figures")
    assert [row[2:] for row in clone.rows("docs/swiglu.md", "forward")[1:3]] == [
        ["1,000", "100", "", "", "90%"],
        ["500", "50.0", "", "", "90%"],
    ]
    means = clone.rows("docs/swiglu.md", "means")
    assert [row[2:] for row in means[1:3]] == [["3.00× (9)", "6.00× (2)"], ["", ""]]


def test_the_pages_say_which_runs_lack_the_python_peers(clone):
    for run, words in (
        (clone.h200, "`make bench PEERS=1` (without the Python peers on the H200)"),
        (clone.h100, "`make bench`, without the Python peers"),
    ):
        run.results = [r for r in run.results if r["variant"] not in ("compile", "liger")]
        clone.publish().make("figures")
        assert all(words in page for page in clone.pages().values())
    assert clone.rows("docs/swiglu.md", "means") == []


@pytest.mark.parametrize("cards", [["A100"], ["A100", "H100", "L4"]])
def test_any_number_of_cards(clone, cards):
    for card in cards:
        Export(f"NVIDIA {card}").write(clone.published / f"{card.lower()}.jsonl")
    clone.make("figures")
    assert clone.rows("README.md", "headline")[0][1:-3] == cards
    assert set(cards) <= set(clone.labels())


def test_odd_names_stay_text(clone):
    name = """a|b 'c' "d" `e` <f>"""
    clone.h100.run["device"] = f"H100 {name}"
    for result in clone.h100.find("svd", "cusolver"):
        result["variant"] = name
    clone.publish().make("figures")
    escaped = r"""a\|b 'c' "d" \`e\` \<f\>"""
    rows = clone.rows("docs/svd.md", "times")
    assert escaped in rows[0] and len({len(row) for row in rows}) == 1
    assert f"- H100 {escaped}:" in clone.read("docs/svd.md")
    assert f"3.00× {name}" in clone.labels()
    clone.make("plots")
    assert "(published)" in clone.read("plots/report/index.html")


@pytest.mark.parametrize(
    ("fact", "value", "message"),
    [
        ("commit_id", f"{COMMIT}-dirty", "is from a dirty tree"),
        ("commit_id", "unknown", "is of an unknown commit"),
        ("commit_id", None, "is of an unknown commit"),
        ("finished_at", None, "is unfinished"),
        ("device", "NVIDIA H100", "is a run on NVIDIA H100"),
    ],
)
def test_an_unfit_run_is_refused(clone, fact, value, message):
    clone.h200.run[fact] = value
    clone.publish().refuses(f"h200.jsonl {message}")


@pytest.mark.parametrize("status", ["fail", "crash", "timeout"])
def test_a_failure_is_refused_though_no_table_has_its_case(clone, status):
    clone.h200.find("svd", "cusolver", iters=8)[0]["status"] = status
    clone.publish().refuses(f"h200.jsonl has a failed result ({status}): `svd/cusolver ")


@pytest.mark.parametrize(("variant", "role"), [("tiles", "tuned"), ("naive", "naive")])
def test_a_missing_case_is_refused(clone, variant, role):
    skip(clone.h100.find("replay_sample", variant, batch=1024))
    clone.publish().refuses(f"lacks a verified, cold, {role} time for `replay_sample batch=1024")


def test_an_ambiguous_case_is_refused(clone):
    (result,) = clone.h100.find("tree_copy", "vector")
    clone.h100.results.append({**result, "params": {**result["params"], "shift": 1}})
    clone.publish().refuses("more than one case that matches `tree_copy")


def test_a_damaged_file_or_page_is_refused(clone):
    clone.refuses("holds no run")
    path = clone.publish().published / "h100.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    for damaged, message in (
        (lines[:-1], "has lost lines"),
        (lines[:5] + lines[6:], "has lost lines"),
        (lines * 2, "holds 2 runs"),
        (["op,variant\n"], "is not what `kzoo export` writes"),
    ):
        path.write_text("".join(damaged))
        clone.refuses(f"h100.jsonl {message}")
    (clone.folder / "docs/hs.md").write_text(
        clone.read("docs/hs.md").replace("<!-- end -->", "", 1)
    )
    clone.publish().refuses("docs/hs.md must have")


def keep_one_op(clone):
    for export in (clone.h100, clone.h200):
        export.results = [result for result in export.results if result["op"] == "tree_copy"]
    return clone.publish()


def test_plots_shows_both_cards_with_no_database(clone):
    assert "Report: site/index.html" in keep_one_op(clone).make("plots ARGS='--out site'")
    front = clone.read("site/index.html")
    assert "H100 80GB HBM3 (published)" in front and "H200 (published)" in front
    assert not list(clone.folder.rglob("*.db*"))


def test_plots_keeps_the_users_results_apart(clone, shipped):
    """The same card under the same label passes later, and that settles nothing."""
    keep_one_op(clone)
    own = Export("NVIDIA H200", scale=0.5)
    own.run["started_at"] = "2025-05-05T03:00:00.000Z"
    own.results = own.find("tree_copy", "naive") + own.find("tree_copy", "vector")
    skip(own.results[1:])
    own.results[1].update(status="fail", detail="my own failure")
    own.write(clone.folder / "own.jsonl")
    shipped.run("import own.jsonl")
    before = shipped.db.read_bytes()

    clone.make("plots", KZOO_DB=shipped.db)
    front = clone.read("plots/report/index.html")
    assert "my own failure" in front and "H200 (published)" in front
    assert shipped.db.read_bytes() == before
    for words in ("--db results.db", "--db=results.db", "--label default"):
        clone.make(f"plots ARGS='{words}'", KZOO_DB=shipped.db)
        assert "(published)" not in clone.read("plots/report/index.html")


def test_plots_shows_a_run_once_to_whoever_published_it(clone, shipped):
    keep_one_op(clone)
    shipped.run("import results/published/h200.jsonl --db results/results.db")
    clone.make("plots")
    front = clone.read("plots/report/index.html")
    assert "HBM3 (published)" in front and "H200" in front and "H200 (published)" not in front


def test_the_committed_pages_are_those_of_the_committed_runs(clone):
    runs = list(ROOT.glob("results/published/*"))
    assert {"h100.jsonl", "h200.jsonl"} <= {run.name for run in runs}
    assert sum(run.stat().st_size for run in runs) <= 2_000_000
    shutil.copytree(ROOT / "results/published", clone.published)
    pages, labels = clone.pages(), clone.labels()
    clone.make("figures")
    assert clone.pages() == pages, "run `make figures`"
    # The rest of the picture differs between versions of gnuplot.
    assert sorted(clone.labels()) == sorted(labels), "run `make figures`"
