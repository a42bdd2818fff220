"""kzoo tune, on variants whose times depend on their knobs, and what then uses its winners."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from loading import MINE, SPIN_FOR, needs, write
from test_formats import FORMATS, assert_kept, load, views

from harness import BUILD, ROOT, Kzoo, wait_until

CASE = "rows=2 cols=8 dtype=f32 --mode hot"
TUNE = f"tune swiglu_fwd/mine {CASE} --load mine.c"
KNOBBED = """\
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static kz_status knobbed(const kz_swiglu_fwd_args *s, const kz_context *context) {
    int64_t x = context->knobs[0];
    double us = 0;
    BODY
    spin_for(us);
    return run(s, context);
}
static const kz_knob knobs[] = {{"x", 1, 1, LAST, 1, "any"}, {0}};
KZ_VARIANT(swiglu_fwd, mine, .role = KZ_TUNED, .run = knobbed, .knobs = knobs);
"""
THIRD_IS_BEST = "us = x == 3 ? 30 : 300;"


def mine(kzoo, body=THIRD_IS_BEST, last=4):
    text = KNOBBED.replace("BODY", body).replace("LAST", str(last))
    write(kzoo.folder, "mine.c", MINE[: MINE.index("KZ_VARIANT")] + SPIN_FOR + text)


def statuses(kzoo):
    rows = kzoo.sql("SELECT knobs, status FROM attempts ORDER BY attempt_id")
    return {json.loads(row["knobs"])["x"]: row["status"] for row in rows}


def knobs_of(kzoo, line):
    return kzoo.one(f"{line} --load mine.c")["knobs"]


# ---- The search ----


def test_a_winner_is_used_until_its_source_changes(kzoo):
    mine(kzoo)
    found = kzoo.one(TUNE)
    assert (found["knobs"], found["tried"], found["best"]) == ({"x": 3}, 4, True)
    assert found["untuned_us"] == found["default_us"] > found["median_us"]
    assert kzoo.sql("SELECT * FROM results") == []
    bench = f"bench swiglu_fwd/mine {CASE}"
    assert knobs_of(kzoo, f"{bench} --tuned") == {"x": 3}
    assert knobs_of(kzoo, f"{bench} --tuned mine.x=2") == {"x": 2}
    assert knobs_of(kzoo, "check swiglu_fwd/mine rows=2 cols=8 dtype=f32") == {}
    assert knobs_of(kzoo, "check swiglu_fwd/mine rows=3 cols=8 dtype=f32 --tuned") == {}
    checked = kzoo.one("check swiglu_fwd --only-loaded --tuned --load mine.c")
    assert (checked["knobs"], checked["params"]) == ({"x": 3}, found["params"])
    assert "in an earlier run" in kzoo.run(TUNE).stdout

    mine(kzoo, "us = x == 2 ? 30 : 300;")
    assert "1 winner has lapsed" in kzoo.run(f"{bench} --tuned --load mine.c").stderr
    assert kzoo.json("winners --load mine.c") == []
    assert kzoo.one(TUNE)["knobs"] == {"x": 2}
    kzoo.sql("UPDATE winner SET device = 'another card'")
    assert knobs_of(kzoo, f"{bench} --tuned") == {}


def test_a_wrong_answer_a_crash_and_a_hang_lose_only_their_setting(shipped):
    faults = "if (x == 2) return KZ_OK; if (x == 4) abort(); if (x == 5) pause();"
    mine(shipped, f"{faults} us = x == 6 ? 30 : 300;", last=6)
    done = shipped.run(f"{TUNE} --budget 30s")
    assert "x=6" in done.stdout and "6 tried, 3 failed" in done.stdout
    assert "mine x=4 is out (crash)" in done.stderr
    assert statuses(shipped).items() >= {2: "fail", 4: "crash", 5: "timeout", 6: "pass"}.items()


def test_a_finalist_that_fails_gives_way_to_the_next(kzoo):
    body = 'if (x == 2 && getenv("BROKEN")) return KZ_OK; us = x == 1 ? 900 : x == 2 ? 10 : 200;'
    mine(kzoo, body, last=3)
    assert kzoo.one(TUNE)["knobs"] == {"x": 2}
    kzoo.env["BROKEN"] = "1"
    assert kzoo.one(f"{TUNE} mine.x=2,3")["knobs"] == {"x": 3}
    assert statuses(kzoo)[2] == "fail"


def test_a_setting_that_needs_another_to_run_first_does_not_win(kzoo):
    needs_another = "static bool ready; ready |= x != 3; if (!ready) return KZ_OK;"
    mine(kzoo, f"{needs_another} us = x == 3 ? 10 : x == 2 ? 100 : 900;", last=3)
    done = kzoo.run(TUNE)
    assert "mine x=3 is out (fail): alone in a new process" in done.stderr
    assert "x=2" in done.stdout and statuses(kzoo)[3] == "fail"


def test_a_winner_that_fails_is_withdrawn_and_stays_out(kzoo):
    body = 'if (x == 3 && getenv("BROKEN")) return KZ_OK; us = x == 1 ? 900 : x == 3 ? 10 : 200;'
    mine(kzoo, body, last=3)
    check = "check swiglu_fwd/mine rows=2 cols=8 dtype=f32 --tuned --load mine.c"
    kzoo.run(TUNE)
    kzoo.run("merge results.db --db fleet.db")
    kzoo.env["BROKEN"] = "1"
    assert "1 winner failed, and is withdrawn" in kzoo.run(check, status=1).stderr
    assert "1 of the 1 trials with knobs had no winner" in kzoo.run(check).stderr
    kzoo.run("merge results.db --db fleet.db")
    assert kzoo.json("winners --load mine.c --db fleet.db") == []
    del kzoo.env["BROKEN"]
    assert kzoo.one(TUNE)["knobs"] == {"x": 2}
    kzoo.sql("UPDATE attempt SET mode = 'cold' WHERE status = 'fail'")
    assert kzoo.one(f"{TUNE} mine.x=2,3")["knobs"] == {"x": 2}
    assert kzoo.one(f"{TUNE} --fresh")["knobs"] == {"x": 3}


def test_a_new_winner_replaces_one_from_a_clock_that_was_ahead(shipped):
    mine(shipped)
    shipped.run(TUNE)
    shipped.sql("UPDATE winner SET tuned_at = '2999-12-31T23:59:59.999Z'")
    shipped.run(f"{TUNE} mine.x=1")
    found = shipped.one("winners --load mine.c")
    assert (found["knobs"], found["tuned_at"]) == ({"x": 1}, "3000-01-01T00:00:00.000Z")


def test_with_no_right_setting_the_old_winner_is_withdrawn(kzoo):
    mine(kzoo, f'if (getenv("BROKEN")) return KZ_OK; {THIRD_IS_BEST}')
    kzoo.run(TUNE)
    kzoo.env["BROKEN"] = "1"
    assert "no setting passed on 1 case" in kzoo.run(f"{TUNE} --fresh", status=1).stderr
    assert kzoo.json("winners --load mine.c") == []


def test_the_default_stays_unless_it_is_really_beaten(shipped):
    mine(shipped, "us = x == 1 ? 300 : 299;", last=6)
    found = shipped.one(TUNE)
    assert (found["knobs"], found["tried"]) == ({"x": 1}, 6)


def test_a_slow_setting_is_dropped_after_a_few_launches(shipped):
    count = 'FILE *f = fopen("launches", "a"); fputc(48 + x, f); fclose(f);'
    mine(shipped, f"{count} us = x == 1 ? 100 : 50000;", last=2)
    shipped.run(TUNE)
    assert statuses(shipped) == {1: "pass", 2: "dropped"}
    assert (shipped.folder / "launches").read_text().count("2") <= 6  # a hot sample takes two


def test_a_search_resumes_after_ctrl_c(kzoo):
    stall = 'if (x == 12 && getenv("STALL")) { fclose(fopen("stalled", "w")); pause(); }'
    mine(kzoo, f"{stall} us = x == 15 ? 30 : 300;", last=16)
    kzoo.env["STALL"] = "1"
    process = kzoo.start(f"{TUNE} --timeout 100")
    wait_until((kzoo.folder / "stalled").exists)
    process.send_signal(signal.SIGINT)
    assert "to resume" in process.communicate()[1] and process.returncode == -signal.SIGINT
    before = len(statuses(kzoo))
    del kzoo.env["STALL"]
    done = kzoo.run(TUNE)
    assert before >= 9 and f"resuming, with {before} settings tried" in done.stderr
    assert "x=15" in done.stdout and len(kzoo.sql("SELECT * FROM attempts")) == 16


def test_a_spent_budget_leaves_a_winner_and_the_search_unfinished(shipped):
    mine(shipped, "us = 2000;", last=5000)
    found = shipped.one(f"{TUNE} --exhaustive --budget 0.3s")
    assert not found["finished"] and found["median_us"] and found["tried"] < 5000


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("swiglu_fwd/mine mine.x=0", "mine.x"),
        ("swiglu_fwd/mine mine.y=1", "mine.x"),
        ("swiglu_fwd/mine --exhaustive", "has 99999 settings"),
        ("swiglu_fwd/mine --budget soon", "--budget takes a time"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_stored(shipped, words, says):
    mine(shipped, last=99999)
    assert says in shipped.run(f"tune {words} --load mine.c", status=2).stderr
    assert not shipped.db.exists()


def test_without_a_database_tuned_means_the_defaults(shipped):
    mine(shipped)
    done = shipped.run("check swiglu_fwd/mine rows=2 cols=8 dtype=f32 --tuned --load mine.c")
    assert "1 of the 1 trials with knobs had no winner" in done.stderr and not shipped.db.exists()


# ---- The database ----


def test_winners_join_an_old_database_and_travel_with_it(kzoo):
    before = views(kzoo, load(FORMATS / "1", kzoo.db))
    mine(kzoo)
    kzoo.run(TUNE)
    assert_kept(before, views(kzoo))
    winners = kzoo.sql("SELECT * FROM winners")
    exported = kzoo.run("export").stdout
    write(kzoo.folder, "all.jsonl", exported)
    for line, db in ("import all.jsonl", "imported.db"), ("merge results.db", "merged.db"):
        assert "added 1 winner" in kzoo.run(f"{line} --db {db}").stdout
        assert "winner" not in kzoo.run(f"{line} --db {db}").stdout
        assert kzoo.sql("SELECT * FROM winners", db=kzoo.folder / db) == winners
    kept = [line for line in exported.splitlines(True) if '"record":"winner"' not in line]
    write(kzoo.folder, "cut.jsonl", "".join(kept))
    assert "lines were lost" in kzoo.run("import cut.jsonl --db cut.db", status=2).stderr
    write(kzoo.folder, "undated.jsonl", exported.replace(winners[0]["tuned_at"], "yesterday"))
    assert "is not a date" in kzoo.run("import undated.jsonl --db cut.db", status=2).stderr


# ---- libkzoo ----


@pytest.fixture
def library(kzoo):
    """Its default is `ranked 1`, whose best is `ranked 2`; `rival 3` beats both."""
    program = Kzoo(kzoo.program.parent / "programs/tuned_zoo", kzoo.folder, hide_gpus=True)
    program.env.pop("KZOO_TUNED", None)
    program.table = kzoo.folder / "cache/tuned.txt"
    return program


def called(library, words="2", status=0, **env):
    env = {**library.env, **{name: str(value) for name, value in env.items()}}
    command = [library.program, "call", *words.split()]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (status, "")
    return done.stdout.strip()


def test_libkzoo_runs_the_winner_where_it_applies(library):
    assert called(library) == "ranked 1"
    found = library.by_variant(f"tune {CASE}")
    assert [(row["knobs"]["width"], row["best"]) for row in found.values()] == [
        (3, True),
        (2, False),
    ]
    assert called(library) == "rival 3"
    assert called(library, "3") == "ranked 1"
    assert called(library, "2 3") == "ranked 3"
    assert "width of swiglu_fwd/ranked is 4" in called(library, "2 4", status=2)
    for env in [
        {"ALPHA": 1},
        {"NO_WORKSPACE": 1},
        {"EDITED": "rival"},
        {"EDITED": "ranked"},
        {"KZOO_TUNED": "none"},
    ]:
        assert called(library, **env) == "ranked 1", env

    library.run("tune swiglu_fwd/ranked rows=3 cols=8 dtype=f32 --mode hot --db other.db")
    assert (called(library), called(library, "3")) == ("rival 3", "ranked 2")


def test_a_variant_that_is_tuned_alone_must_still_beat_the_default(library):
    found = library.one(f"tune swiglu_fwd/rival rival.width=2 {CASE}")
    assert (found["default_variant"], found["best"]) == ("ranked", False)
    assert called(library) == "ranked 1"


def test_a_setting_that_is_wrong_on_an_edge_case_never_reaches_libkzoo(library):
    library.env["ALIGNED_ONLY"] = "1"
    assert "rival width=3 is out (fail): on rows=" in library.run(f"tune {CASE}").stderr
    assert called(library) == "ranked 2"


@pytest.mark.parametrize("finder", ["check --tuned rows=2", "tune --mode hot rows=7"])
def test_a_setting_that_is_wrong_on_one_case_leaves_the_table_on_all(library, finder):
    tune = "tune swiglu_fwd/rival rows=2,3 cols=8 dtype=f32 --mode hot"
    library.run(tune)
    assert (called(library), called(library, "3")) == ("rival 3", "rival 3")
    library.env["BROKEN_ROWS"] = finder[-1]
    library.run(f"{finder} swiglu_fwd/rival cols=8 dtype=f32", status=int("check" in finder))
    del library.env["BROKEN_ROWS"]
    assert (called(library), called(library, "3")) == ("ranked 1", "ranked 1")
    assert {"width": 3} not in [row["knobs"] for row in library.json("winners")]
    library.run(tune)
    assert (called(library), called(library, "3")) == ("ranked 1", "ranked 1")


@pytest.mark.parametrize("lack", ["BLOCKS", "UNSTEADY"])
def test_a_variant_that_promises_less_replaces_the_default_only_by_name(library, lack):
    library.env[lack] = "1"
    library.run(f"tune ranked.width=1 {CASE}")
    assert called(library) == "ranked 1"
    library.run(f"tune swiglu_fwd/rival {CASE}")
    assert called(library) == "rival 3"


def test_winners_of_two_tunings_are_ranked_by_their_gains(library):
    library.run(f"tune {CASE}")
    times = "median_us = ?, default_us = ? WHERE variant = ?"
    library.sql(f"UPDATE winner SET {times}", 50, 200, "rival")
    library.sql(f"UPDATE winner SET {times}", 10, 20, "ranked")
    assert [row["variant"] for row in library.json("winners") if row["best"]] == ["rival"]


@needs("torch")
def test_kzoo_torch_runs_the_winner(library):
    library.run(f"tune swiglu_fwd/ranked {CASE}")
    prefix = library.folder / "prefix"
    (prefix / "lib").mkdir(parents=True)
    (prefix / "lib/libkzoo.so").symlink_to(BUILD / "lib/libkzoo-tuned-test.so")
    shutil.copytree(BUILD / "share/kzoo", prefix / "share/kzoo")
    script = """\
        import torch, kzoo.torch
        x = torch.randn(3, 8)
        for a in x[:2], x[None, :2], x, x[:2].half():
            c = kzoo.torch.swiglu(a, a)
            print(kzoo.torch._library.LIBRARY.kz_message().decode())
            torch.testing.assert_close(c, (torch.nn.functional.silu(a.float()) * a).to(a.dtype))
        """
    write(library.folder, "calls.py", script)
    env = {**library.env, "PYTHONPATH": str(prefix / "share/kzoo/python")}
    printed = subprocess.check_output([sys.executable, "calls.py"], cwd=library.folder, env=env)
    assert printed.splitlines() == [b"ranked 2", b"ranked 2", b"ranked 1", b"ranked 1"]


def test_a_table_replaces_no_other_file_and_keeps_a_link(shipped):
    notes, link = write(shipped.folder, "notes.txt", "mine\n"), shipped.folder / "link.txt"
    tune = f"tune swiglu_fwd {CASE}"
    shipped.env["KZOO_TUNED"] = "notes.txt"
    assert "notes.txt is not a tuning table" in shipped.run(tune).stderr
    assert "not a tuning table" in shipped.run("winners --table notes.txt", status=2).stderr
    assert notes.read_text() == "mine\n"

    notes.write_text("")
    notes.chmod(0o640)
    link.symlink_to(notes)
    shipped.env["KZOO_TUNED"] = "link.txt"
    shipped.run(tune)
    whole = notes.read_text()
    assert link.is_symlink() and notes.stat().st_mode & 0o777 == 0o640 and "swiglu_fwd" in whole
    assert "no winners" in shipped.run("winners svd --table link.txt", status=3).stderr
    assert "typo.db: No such" in shipped.run("winners --db typo.db", status=2).stderr
    assert notes.read_text() == whole


def test_a_damaged_table_or_another_cards_means_the_defaults(library):
    model = library.json(f"tune {CASE}")[0]["device"]
    whole = library.table.read_bytes()
    assert b"\t3\t" in whole and called(library) == "rival 3"
    for saved in b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n"), whole[:-1], whole + b" \n\n":
        library.table.write_bytes(saved)
        assert called(library) == "rival 3"
    assert "damaged" not in library.run("winners").stderr
    for damaged in b"", whole[:-2], whole[:-21], whole.replace(b"\t3\t", b"\t2\t"), whole + b"\0":
        library.table.write_bytes(damaged)
        assert called(library) == "ranked 1"
    assert "tuned.txt, which is damaged" in library.run("winners").stderr
    assert "It was damaged" in library.run(f"tune {CASE}").stderr
    assert library.table.read_bytes() == whole
    os.mkfifo(library.folder / "pipe")
    for path in library.folder, library.folder / "pipe":
        assert called(library, KZOO_TUNED=path) == "ranked 1"

    for card, runs in (model, "rival 3"), ("another card", "ranked 1"):
        text = whole[:-21].replace(model.encode(), card.encode())
        checksum = 0xCBF29CE484222325
        for byte in text:
            checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
        library.table.write_bytes(text + b"end\t%016x\n" % checksum)
        assert called(library) == runs


def test_a_shipped_table_serves_until_the_user_tunes(library):
    library.run(f"tune {CASE}")
    library.table.unlink()
    assert "has 1 choice" in library.run("winners --table card.txt").stderr
    library.env["SHIPPED"] = str(library.folder / "card.txt")
    assert (called(library), called(library, KZOO_TUNED="none")) == ("rival 3", "ranked 1")
    check = "check swiglu_fwd/rival rows=2 cols=8 dtype=f32 --tuned --db new.db"
    assert library.one(check)["knobs"] == {"width": 3}
    library.run(f"tune swiglu_fwd/ranked {CASE} --db new.db")
    assert called(library) == "ranked 2"


def test_the_build_embeds_a_shipped_table_as_it_is(shipped):
    shipped.run(f"tune swiglu_fwd {CASE}")
    shipped.run("winners --table card.txt")
    table = shipped.folder / "card.txt"
    whole = table.read_bytes()
    table.write_bytes(whole.replace(b"\n", b"\r\n"))  # as git may check it out
    source = subprocess.check_output(["mk/tuning.sh", "none", table], cwd=ROOT, text=True)
    main = "#include <stdio.h>\nint main(void) { return fputs(*kz_shipped_tables, stdout) < 0; }"
    command = ["cc", "-I", ROOT / "harness/include", "-x", "c", "-", "-o", shipped.folder / "print"]
    subprocess.run(command, input=source + main, text=True, check=True)
    assert subprocess.check_output([shipped.folder / "print"]) == whole
    assert "\tswiglu_fwd\t" in table.read_text()


def test_every_op_of_the_zoo_has_a_key(shipped):
    keys = "".join(path.read_text() for path in ROOT.glob("zoo/*/keys.c"))
    assert [row["op"] for row in shipped.json("list") if f"KZ_KEY({row['op']}," not in keys] == []


# ---- Python ----


@needs("numpy")
def test_python_gets_its_winners_as_a_dict(shipped):
    source = """\
        import time, kzoo, numpy

        @kzoo.variant("swiglu_fwd", knobs={"block": kzoo.Knob(16, min=16, max=48, step=16)})
        def mine(t):
            end = time.perf_counter() + (1e-4 if t.block == 16 + 16 * t.rows else 2e-3)
            while time.perf_counter() < end:
                pass
            t.c[...] = t.a / (1 + numpy.exp(-t.a)) * t.b
        """
    write(shipped.folder, "mine.py", source)
    shipped.run("tune swiglu_fwd/mine rows=1,2 cols=8 dtype=f32 --mode hot --load mine.py")
    script = (
        "import kzoo; print(kzoo.winners('swiglu_fwd/mine', load='mine.py', by=['rows', 'cols']))"
    )
    path = f"{shipped.program.parent}{os.pathsep}{os.environ['PATH']}"
    env = {**shipped.env, "PYTHONPATH": str(BUILD / "share/kzoo/python"), "PATH": path}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=shipped.folder, env=env)
    assert printed == b"{(1, 8): {'block': 32}, (2, 8): {'block': 48}}\n"
