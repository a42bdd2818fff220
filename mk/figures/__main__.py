"""Rewrites the marked regions and the picture. Nothing is written until all of it is ready."""

import sys
from pathlib import Path

from . import families, headline, markdown, picture
from .runs import Refusal, read_run

PUBLISHED = Path("results/published")
PICTURE = Path("docs/images/headline.svg")


def render() -> dict[Path, str]:
    runs = [read_run(path) for path in sorted(PUBLISHED.glob("*.jsonl"))]
    if not runs:
        raise Refusal(f"{PUBLISHED} holds no run; docs/building.md says how to publish one")
    front: families.Regions = {"headline": headline.region(runs, PICTURE)}
    pages = {Path("README.md"): front}
    for name, regions in families.PAGES.items():
        pages[Path(f"docs/{name}.md")] = {"method": families.method(runs), **regions(runs)}
    files = {path: markdown.fill(path, regions) for path, regions in pages.items()}
    return {**files, PICTURE: picture.draw(runs)}


def main() -> int:
    try:
        for path, text in render().items():
            if not path.exists() or path.read_bytes() != text.encode():
                path.write_bytes(text.encode())
                print(f"Wrote {path}")
    except (Refusal, OSError) as error:
        print(f"kzoo: {error}", file=sys.stderr)
        return 2
    return 0


sys.exit(main())
