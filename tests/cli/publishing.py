"""Made-up exports of the quick suite, with times that are easy to check."""

import itertools
import json
import uuid

COMMIT = "0123456789abcdef0123456789abcdef01234567"
SWIGLU = "rows=8192 cols=14336 dtype=bf16 layout=split"
SWIGLU_CASES = (
    "rows=16,128,1024,8192; cols=11008; rows=4096 cols=28672; rows=65536 cols=768;"
    "rows=16384 cols=3420 layout=packed; dtype=f32,f16"
)
HIGGS = "rows=11000000"
LEVELS = "nodes=1 order=root; nodes=32 order=split"
TILE = "x_size=512 d_size=512 batch=64 pulse=stochastic"
RING = "capacity=1000000 batch=256 obs_size=17 action_size=6"
LEGGED = "obs_size=235 action_size=12"
ATARI = "capacity=65536 obs_size=28224 action_size=1"
PRIORITIES = "batch=256,32768; capacity=10000000"

# For each op: its defaults, its cases, its tuned variants and its peers.
SUITE = {
    "swiglu_fwd": (SWIGLU, SWIGLU_CASES, "vector", "compile liger"),
    "swiglu_bwd": (SWIGLU, SWIGLU_CASES, "vector", "compile liger"),
    "swiglu_quant": (
        f"{SWIGLU} group=128",
        "rows=16,8192; rows=65536 cols=768; rows=16,4096 group=0;"
        "rows=4096 cols=2880 group=64 layout=interleaved",
        "vector",
        "compile",
    ),
    "svd": (
        "m=1024 n=1024 k=32 spectrum=slow iters=auto batch=1 dtype=f32",
        "iters=auto,1,2,8; m=4096 n=4096 k=64,256; m=14336 n=4096 k=128 dtype=f32,bf16;"
        "m=2048 n=768 batch=64; m=512 n=512 k=16 batch=128",
        "tf32 f32",
        "cusolver",
    ),
    "tree_quantize": (HIGGS, "values=q31,q16", "vector", ""),
    "tree_pack": (HIGGS, "", "transpose", ""),
    "tree_leaf_sums": (HIGGS, LEVELS, "gather", "cub"),
    "tree_partition": (HIGGS, LEVELS, "ballot", "cub"),
    "tree_copy": (HIGGS, "", "vector", "memcpy"),
    "tree_add": (HIGGS, "depth=6", "staged shared", ""),
    "tree_histogram": (
        f"{HIGGS} columns=28 values=q31 skew=uniform nodes=1 order=root layout=row",
        "values=f32,q31,q16; skew=heavy; nodes=32 order=split; layout=column;"
        "rows=500000 columns=2000 layout=row,column",
        "shared",
        "",
    ),
    "tree_round": (
        f"{HIGGS} columns=28 signal=sum",
        "depth=6,10; rows=500000 columns=2000 depth=6,10",
        "fused",
        "",
    ),
    "hs_pulses": (
        TILE,
        "batch=1,64,1024; x_size=4096 d_size=4096 batch=1,16; pulse=stream",
        "fused",
        "",
    ),
    "hs_update": (
        f"{TILE} half_select=1 noise=0.3 track=1 model=constant",
        "batch=1,64,1024 half_select=1,0; x_size=4096 d_size=4096 batch=1,16 half_select=1,0;"
        "noise=0; track=0; model=linear; pulse=stream",
        "queued bitwise",
        "",
    ),
    "replay_append": (
        RING,
        f"; batch=4096 obs_size=348 action_size=17; batch=65536 {LEGGED}; batch=2048 {ATARI}",
        "spans",
        "memcpy indexing",
    ),
    "replay_sample": (
        f"{RING} steps=1",
        f"; batch=32768 {LEGGED} steps=1,3; batch=1024 {ATARI}",
        "tiles",
        "indexing",
    ),
    "replay_prioritize": ("capacity=1000000 batch=256", PRIORITIES, "delta", ""),
    "replay_sample_prioritized": (f"{RING} steps=1", f"{PRIORITIES}; steps=3", "descent", ""),
}


def cases(line):
    axes = dict(word.split("=") for word in line.split())
    for values in itertools.product(*(listed.split(",") for listed in axes.values())):
        parsed = (json.loads(value) if value[0].isdigit() else value for value in values)
        yield dict(sorted(zip(axes, parsed)))


def results(scale):
    """In µs times `scale`: the copy 90, tuned 100 then 200, peers 300 then 400, and naive 1000."""
    for op, (defaults, lines, tuned, peers) in SUITE.items():
        entrants = [("naive", "naive", 1000)]
        entrants += [(name, "tuned", 100 * i) for i, name in enumerate(tuned.split(), 1)]
        entrants += [(name, "peer", 100 * i) for i, name in enumerate(peers.split(), 3)]
        every_case = [case for line in lines.split(";") for case in cases(f"{defaults} {line}")]
        for params, (variant, role, time) in itertools.product(every_case, entrants):
            result = dict(op=op, params=params, variant=variant, role=role, knobs={}, seed=1)
            result.update(status="pass", mode="cold", median_us=time * scale, copy_us=90 * scale)
            metrics = dict(residual_ratio=1 + time / 1e6) if op == "svd" else {}
            metrics.update(dict(leaves=2 ** params["depth"]) if op == "tree_round" else {})
            yield {**result, "bytes": 2_500_000, "flops": 1000, "metrics": metrics}


class Export:
    def __init__(self, device, scale=1):
        self.run = dict(
            run_id=str(uuid.uuid4()),
            started_at="2025-05-06T03:00:00.000Z",
            finished_at="2025-05-06T03:09:00.000Z",
            commit_id=COMMIT,
            label="default",
            device=device,
            device_uuid=f"GPU-{scale}",
            driver="580.1",
            toolkit="CUDA 13.0",
            launch_us=3 * scale,
        )
        self.results = list(results(scale))

    def find(self, op, variant, **params):
        return [
            result
            for result in self.results
            if (result["op"], result["variant"]) == (op, variant)
            and params.items() <= result["params"].items()
        ]

    def write_xgboost(self, path):
        """It takes 21 times as long as the best variant, and grows 60 leaves."""
        root = dict(skew="uniform", nodes=1, values="q31", layout="column")
        common = dict(device=self.run["device"], variant="xgboost", metrics=dict(leaves=60))
        lines = [
            json.dumps({**ours, **common, "median_us": 21 * ours["median_us"]}) + "\n"
            for ours in self.find("tree_histogram", "shared", **root)
            + self.find("tree_round", "fused")
        ]
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(lines))

    def write(self, path):
        run = {key: value for key, value in self.run.items() if value is not None}
        records = [
            {"record": "kzoo-export", "version": 1},
            {"record": "run", **run},
            *({"record": "result", "run_id": run["run_id"], **each} for each in self.results),
            {"record": "end", "runs": 1, "results": len(self.results)},
        ]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(r, separators=(",", ":")) + "\n" for r in records))
