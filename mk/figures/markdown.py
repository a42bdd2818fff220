"""Numbers, names and tables as Markdown, and the marked regions of a page."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .runs import Refusal

REGION = re.compile(
    r"^(<!-- figures: (\S+) -->\n)(?:(?!<!-- figures:).)*?^(?=<!-- end -->$)", re.M | re.S
)


def number(value: float | None) -> str:
    """Three significant digits, but every digit before the point."""
    if value is None:
        return ""
    exponent = int(f"{value:.2e}".partition("e")[2])
    return f"{value:,.{max(0, 2 - exponent)}f}"


def gain(ratio: float) -> str:
    return number(ratio) + "×"


def text(words: object) -> str:
    return re.sub(r"[\\`*_|<>\[\]&~$]", r"\\\g<0>", " ".join(str(words).split()))


def code(name: str) -> str:
    return f"`{name}`" if re.fullmatch(r"[\w.-]+", name) else text(name)


def noted(words: str, precision: str) -> str:
    return f"{words} ({text(precision)})" if words and precision else words


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], labels: int) -> str:
    """The first `labels` columns are words, and the others figures."""
    head, *body = ("| " + " | ".join(cells) + " |" for cells in (headings, *rows))
    return "\n".join([head, "|" + "---|" * labels + "--:|" * (len(headings) - labels), *body])


def fill(path: Path, regions: Mapping[str, str | None]) -> str:
    """The page's text, with these regions in place of what they held. None keeps what it held."""
    page = path.read_text(encoding="utf-8")
    if sorted(name for _, name in REGION.findall(page)) != sorted(regions):
        raise Refusal(
            f"{path} must have `<!-- figures: NAME -->` and `<!-- end -->` once for each of: "
            + ", ".join(regions)
        )
    return REGION.sub(
        lambda found: f"{found[1]}\n{new}\n\n" if (new := regions[found[2]]) else found[0], page
    )
