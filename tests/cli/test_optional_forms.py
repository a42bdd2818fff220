"""An op's optional forms reach only the variants that ask for them."""

from loading import MINE, write

PLAIN = {"alpha": 1, "limit": 0, "plus_one": 0}
CHECK = "check swiglu_fwd/mine dtype=f32 --load mine.c"


def is_plain(result):
    params = result["params"]
    return params["layout"] != "interleaved" and all(params[k] == v for k, v in PLAIN.items())


def test_a_variant_that_knows_only_the_plain_form_passes_its_edge_cases(shipped):
    write(shipped.folder, "mine.c", MINE)
    results = shipped.json(f"{CHECK} --suite edge values=typical")
    assert {(is_plain(r), r["status"]) for r in results} == {(True, "pass"), (False, "skip")}
    assert all("`all_forms`" in r["detail"] for r in results if r["status"] == "skip")


def test_it_fails_them_if_it_declares_them_or_they_are_named(shipped):
    write(shipped.folder, "mine.c", MINE)
    assert shipped.one(f"{CHECK} rows=3 cols=9 plus_one=1", status=1)["status"] == "fail"
    write(shipped.folder, "mine.c", MINE.replace(".run = run", ".run = run, .all_forms = true"))
    results = shipped.json(f"{CHECK} --suite edge values=typical", status=1)
    assert {is_plain(r) for r in results if r["status"] == "fail"} == {False}


def test_a_sweep_draws_no_form_that_every_variant_would_skip(shipped):
    write(shipped.folder, "mine.c", MINE)
    line = "sweep swiglu_fwd/mine dtype=f32 values=typical --cases 50 --seed 1 --load mine.c"
    assert all(is_plain(r) and r["status"] == "pass" for r in shipped.json(line)[-50:])
