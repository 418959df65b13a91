"""Every relative link in the docs leads to a file, and every #anchor to a heading in it."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text("utf-8"))


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        address = urlsplit(link)
        target = (page.parent / unquote(address.path)).resolve() if address.path else page
        if address.scheme:
            continue
        if not target.exists() or (address.fragment and address.fragment not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_leads_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    (tmp_path / "other.md").write_text("## Where to `add`...\n\n```sh\n# a comment\n```\n")
    page = tmp_path / "page.md"
    sound = ["#top", "other.md", "other.md#where-to-add", "https://example.org/absent"]
    broken = ["#bottom", "absent.md", "other.md#a-comment"]
    page.write_text("# Top\n" + " ".join(f"[text]({link})" for link in sound + broken))
    assert broken_links(page) == broken
