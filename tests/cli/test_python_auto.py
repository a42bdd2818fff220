"""The pages say what `auto` comes to, exactly enough to write a Python variant."""

import re
from types import SimpleNamespace

from harness import ROOT

TELLS_LR = """
#include "hs.h"
static kz_status run(const kz_hs_pulses_args *args, const kz_context *context) {
    return kz_fail(KZ_FAILED, "lr is %a.", args->lr);
}
KZ_VARIANT(hs_pulses, tells_lr, .role = KZ_MUTANT, .idea = "tells", .run = run);
"""


def example(page):
    return re.search(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]


def test_the_replay_pages_append_passes(shipped):
    (shipped.folder / "append.py").write_text(example("replay.md"))
    axes = "capacity=1,37 batch=0,1,6,9,100 head=host,device cursor=auto,0 size=auto,1"
    results = shipped.json(f"check replay_append/append {axes} --load append.py")
    assert {r["status"] for r in results} == {"pass"}


def test_the_hs_pages_learning_rate_has_the_bits_that_a_kernel_gets(shipped):
    page = {}
    exec(example("hs.md"), page)
    (shipped.folder / "tells.c").write_text(TELLS_LR)
    axes = "x_size=1,4,513 d_size=3,128 batch=1,7 bl=1,31 lr=auto,0.1 dw_min=0.001,0.3"
    results = shipped.json(f"check hs_pulses/tells_lr {axes} --load tells.c", status=1)
    assert len(results) == 96
    for result in results:
        told = float.fromhex(re.search(r"lr is (\S+)\.", result["detail"])[1])
        assert float(page["learning_rate"](SimpleNamespace(**result["params"]))) == told
