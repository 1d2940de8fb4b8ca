"""Every relative link in the README and the manual leads to a file, and to a heading in it."""

import re
from collections import Counter

import pytest

from tests.helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    """Return a page without its fenced code, where `#` starts a comment and not a heading."""
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """Return the anchors that GitHub gives a page's headings, with -1 and so on for repeats."""
    seen, found = Counter(), set()
    for heading in re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE):
        slug = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
        seen[slug] += 1
    return found


def relative_links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    assert [link for link in relative_links(page) if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link for link in relative_links(PAGES[0])}
    assert set(PAGES[1:]) - listed == set()


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `best/` model\n```sh\n# comment\n```\n"
        "[a](#the-best-model) [b](page.md#comment) [c](other.md) [d](https://example.org)\n"
    )
    assert [resolves(page, link) for link in relative_links(page)] == [True, False, False]
