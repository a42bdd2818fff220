"""The README's picture: two panels of bars that start at 1×, on logarithmic scales.

It has a white ground of its own, since an image cannot see the theme of the page around it.
"""

from __future__ import annotations

import math
import subprocess

from .cases import SEPARATE_NOTE
from .headline import jobs, standing
from .markdown import gain, noted
from .runs import Refusal, Run

# Okabe and Ito's, as in the report.
COLOURS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"
GROUP = 0.76  # the part of a job's row that its bars fill
Bar = tuple[int, int, float, str, bool]  # job, card, gain, label, and whether it is hollow


def quoted(words: str) -> str:
    """gnuplot substitutes nothing between single quotes."""
    return "'" + " ".join(words.split()).replace("'", "''") + "'"


def colour(card: int) -> str:
    return f"rgb '{COLOURS[card % len(COLOURS)]}'"


def panel(title: str, left: float, right: float, bars: list[Bar], cards: int) -> list[str]:
    powers = [0.0, *(math.log10(bar[2]) for bar in bars)]
    low, high = min(powers), max(*powers, 1)
    ticks = ", ".join(f"'{10**power:,}×' {power}" for power in range(int(high) + 1))
    lines = [
        f"set lmargin at screen {left}; set rmargin at screen {right}",
        # The labels need the room past the longest bar.
        f"set xrange [{low - 0.01}:{high + 0.45 * (high - low)}]; set xtics ({ticks})",
        f"set label {quoted(title)} at graph 0, 1 offset 0, 0.9 font ',14'",
    ]
    for job, card, ratio, label, is_hollow in bars:
        height, end = GROUP / cards, math.log10(ratio)
        top = job - GROUP / 2 + card * height
        lines += [
            f"set object rectangle from 0, {top + 0.03} to {end}, {top + height - 0.03} front"
            f" fc {colour(card)} fs solid {0.2 if is_hollow else 1} border lc {colour(card)}",
            f"set label {quoted(label)} at {max(end, 0)}, {top + height / 2} offset 0.6, 0 front",
        ]
    return lines


def script(runs: list[Run]) -> str:
    naive: list[Bar] = []
    peers: list[Bar] = []
    shown = jobs(runs)
    for row, job in enumerate(shown):
        for card, run in enumerate(runs):
            s = standing(job, run)
            naive.append((row, card, s.over_naive, gain(s.over_naive), False))
            if s.over_peer:
                peer = f"{s.peer} †" if s.is_separate else noted(s.peer, s.peer_precision)
                label = f"{gain(s.over_peer)} {peer}"
                peers.append((row, card, s.over_peer, label, s.is_separate))
    height = 100 + len(shown) * (8 + 19 * len(runs))
    names = ", ".join(f"{quoted(job.name)} {row}" for row, job in enumerate(shown))
    key = ", ".join(
        f"NaN with boxes fs solid lc {colour(card)} title {quoted(run.card)}"
        for card, run in enumerate(runs)
    )
    lines = [
        "set encoding utf8",
        f"set terminal svg size 880, {height} font 'Arial,13' noenhanced background 'white'",
        "set multiplot",
        f"set tmargin at screen {1 - 36 / height}; set bmargin at screen {64 / height}",
        f"set yrange [{len(shown) - 0.5}:-0.5]; set ytics ({names}) scale 0",
        "set border 0; set xtics scale 0; set grid xtics lt 1 lc rgb '#dddddd'",
        f"set key at screen 0.01, screen {28 / height} left top Left reverse maxrows 1 samplen 1",
        *panel("Speed against naive", 0.23, 0.56, naive, len(runs)),
        f"plot {key}",
        "unset object; unset label; unset ytics",
        f"set label {quoted(SEPARATE_NOTE)} at screen 0.98, screen {18 / height} right",
        *panel("Speed against the best peer", 0.59, 0.97, peers, len(runs)),
        "plot NaN notitle",
        "unset multiplot",
    ]
    return "\n".join(lines) + "\n"


def draw(runs: list[Run]) -> str:
    commands = script(runs).encode()
    try:
        done = subprocess.run(["gnuplot", "-d"], input=commands, capture_output=True, check=False)
    except FileNotFoundError as error:
        raise Refusal("gnuplot is not installed, and the picture needs it") from error
    if done.returncode != 0:
        raise Refusal(f"gnuplot failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode()
