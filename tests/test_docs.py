"""The manual's links lead somewhere, and its commands are ones that the program takes."""

import re
import shlex
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import pytest

from maritime_detr.cli import _parse

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "configs/README.md"]
PAGES += sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"""\]\(([^)\s]+)[^)]*\)|(?:src|href)="([^"]+)"|^\[[^]]+\]: +(\S+)""", re.M)


def prose(path):
    return BLOCK.sub("", path.read_text(encoding="utf-8"))


def anchors(path):
    """Returns the anchors that GitHub gives a page's headings."""
    found = set()
    for heading in re.findall(r"^#+ +(.*)", prose(path), re.MULTILINE):
        words = re.sub(r"\]\([^)]*\)", "", heading).strip().lower()
        anchor = slug = re.sub(r"[^\w\- ]", "", words).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{slug}-{repeats}"
        found.add(anchor)
    return found


def broken_links(page):
    for groups in LINK.findall(re.sub(r"`[^`\n]*`", "", prose(page))):
        if re.match(r"\w+:", link := "".join(groups)):
            continue
        name, _, anchor = unquote(link).partition("#")
        target = page.parent / name if name else page
        has_headings = anchor and target.suffix == ".md"
        if not target.exists() or (has_headings and anchor not in anchors(target)):
            yield link


def commands(page):
    """Yields the arguments of each `maritime-detr` command in a page's sh blocks."""
    for language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        for line in block.replace("\\\n", " ").splitlines() if language == "sh" else ():
            if "maritime-detr " not in line:
                continue
            words = shlex.shlex(line, posix=True, punctuation_chars=True)
            words.whitespace_split, previous = True, ""
            for word in words:
                if word.split("/")[-1] == "maritime-detr" and previous not in ("cd", "install"):
                    yield list(takewhile(lambda each: each.strip("|&;<>"), words))
                previous = word


def refused_commands(page):
    for arguments in commands(page):
        try:
            args = _parse(arguments)
            if "place_positionals" in args:
                args.place_positionals(args)
        except SystemExit as stop:
            if stop.code:
                yield shlex.join(arguments)


@pytest.mark.parametrize("page", PAGES)
def test_links_pictures_and_anchors_resolve(page):
    assert list(broken_links(ROOT / page)) == []


@pytest.mark.parametrize("page", PAGES)
def test_commands_are_accepted(page):
    assert list(refused_commands(ROOT / page)) == []


def test_mistakes_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `b`, c\n[ok](#a-b-c) [ok](page.md) [x](#d) ![x](e.jpg) [x](page.md#not-a-heading)\n"
        "```sh\n# not a heading\nmaritime-detr card sea > f && maritime-detr card sea \\\n --g\n"
        "A=1 maritime-detr train  # no config\n```\n"
    )
    assert list(broken_links(page)) == ["#d", "e.jpg", "page.md#not-a-heading"]
    assert list(refused_commands(page)) == ["card sea --g", "train"]
