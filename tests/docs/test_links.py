"""Every relative link in the README and the manual leads to a file, and to a heading in it."""

import re
from collections import Counter

import pytest

from tests.docs.pages import MANUAL, README, headings, prose
from tests.helpers import ROOT

PAGES = [README, ROOT / "CHANGELOG.md", *MANUAL]


def anchors(page):
    """Return the anchors that GitHub gives a page's headings, with -1 and so on for repeats."""
    seen, found = Counter(), set()
    for heading in headings(prose(page)):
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
    listed = {ROOT / link for link in relative_links(README)}
    assert set(PAGES[1:]) - listed == set()


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `best/` model\n```sh\n# comment\n```\n"
        "[a](#the-best-model) [b](page.md#comment) [c](other.md) [d](https://example.org)\n"
    )
    assert [resolves(page, link) for link in relative_links(page)] == [True, False, False]
