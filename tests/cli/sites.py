"""Reading the site that `kzoo report` writes."""

import json
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

needs_gnuplot = pytest.mark.skipif(not shutil.which("gnuplot"), reason="needs gnuplot")
SVG = "{http://www.w3.org/2000/svg}"


class TreeBuilder(HTMLParser):
    """Stricter than a browser: every element must be closed, and in order."""

    def __init__(self):
        super().__init__()
        self.tree = ElementTree.TreeBuilder()
        self.open = []

    def handle_starttag(self, tag, attrs):
        self.tree.start(tag, {name: value or "" for name, value in attrs})
        if tag in ("img", "link", "meta"):
            self.tree.end(tag)
        else:
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag
        self.tree.end(tag)

    def handle_data(self, data):
        self.tree.data(data)


def text(element):
    """Its words, with one space between them."""
    return " ".join(" ".join(element.itertext()).split())


def having(element, name):
    return [e for e in element.iter() if name in e.get("class", "").split()]


def news(element, kind):
    return [text(e) for e in having(element, "news") if kind in e.get("class")]


def label_boxes(picture):
    """With letters a little narrower than Helvetica's, so that only a real overlap shows."""
    for group in ElementTree.parse(picture).iter(SVG + "g"):
        if group.find(SVG + "text") is not None:
            x, y = map(float, re.findall(r"[-\d.]+", group.get("transform"))[:2])
            width = 0.45 * float(group.get("font-size")) * len(text(group))
            left = x - width * {"start": 0, "middle": 0.5, "end": 1}[group.get("text-anchor")]
            yield left, y - 9, left + width, y + 1, text(group)


class Site:
    def __init__(self, kzoo, line="report", *words, status=0):
        done = kzoo.run(line, *words, status=status)
        assert "warning" not in done.stderr.lower(), done.stderr
        (path,) = re.findall(r"^Report: (.+)/index\.html$", done.stdout, re.M | re.S)
        self.folder = kzoo.folder / path
        self.front = self.page("index.html")
        self.verdict = text(self.front.find(".//h1"))

    def page(self, name):
        builder = TreeBuilder()
        builder.feed((self.folder / name).read_text())
        assert not builder.open
        return builder.tree.close()

    def files(self, pattern):
        return sorted(self.folder.glob(pattern))

    def words(self, pattern):
        """The labels of the charts with such names."""
        labels = (t for f in self.files(pattern) for t in ElementTree.parse(f).iter(SVG + "text"))
        return ["".join(label.itertext()).strip() for label in labels]

    def tips(self, image):
        """What the pointer finds on a chart: each tip's x, y and lines."""
        tips = image.get("data-tips")
        if tips is None:
            script = (self.folder / image.get("data-tips-in")).read_text()
            _, tips = json.loads(
                "[" + script[len("kzooTips(") : -len(");\n")].replace(r"\x3C", "<") + "]"
            )
        rows = (row.replace("\xa0", " ").split("\t") for row in tips.split("\n") if row)
        return [(float(x), float(y), lines) for x, y, *lines in rows]

    def charts(self, page, kind):
        images = self.page(page).iter("img")
        return [image for image in images if image.get("src").endswith(f".{kind}.svg")]

    def best(self):
        """The front page's table, by op and device."""
        return {
            (text(row.find("th/a")), cell.get("data-device")): text(cell)
            for table in having(self.front, "bests")
            for row in table.find("tbody")
            for cell in row.findall("td")
        }

    def check(self):
        """Every file is well formed, and every link leads to a file of the site or a commit."""
        for picture in self.files("*.svg"):
            tags = {element.tag for element in ElementTree.parse(picture).iter()}
            assert SVG + "script" not in tags
        for file in self.files("*.html"):
            page = self.page(file.name)
            assert [script.get("src") for script in page.iter("script")] == ["kzoo.js"]
            for element in page.iter():
                assert not [name for name in element.attrib if name.startswith("on")]
                for link in map(element.get, ("href", "src", "data-tips-in")):
                    if link and element.get("rel") == "noreferrer":
                        assert re.fullmatch(r"https?://[\w.:-]+/[\w.~%+/-]+/[0-9a-f]+", link)
                    elif link:
                        name = link.partition("#")[0] or file.name
                        assert re.fullmatch(r"[\w.-]+", name) and (self.folder / name).is_file()
            for image in page.iter("img"):
                for x, y, _ in self.tips(image):
                    assert 0 <= x <= int(image.get("width")) and 0 <= y <= int(image.get("height"))
