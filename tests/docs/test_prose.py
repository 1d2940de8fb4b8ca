"""The README and the manual stay short, keep to standard terms, and name real options."""

import re

import pytest

from tests.docs.pages import MANUAL, PAGES, README, blocks, prose
from tripletune.__main__ import main

#: Words that the manual once used in a sense of its own, with what to write instead.
DIALECT = {
    r"(?<!by )settings?": "hyperparameter",
    r"(?<!decimal )places|placed|placing|place (?:new|them|an?|the)": "coordinates, or embed",
    r"(?<!take )(?<!with )care": "ability, or reliability",
    r"(?<!\*)viewpoints?": "dimension weights, or cluster of workers (in italics, to define it)",
    r"room": "maximum dimension",
    r"twins?": "compiled backend, or GPU backend",
    r"cards?": "GPU",
    r"parcels?": "input bundle",
    r"mend(?:s|ed|ing)?": "repair",
    r"stray": "invalid",
}
_SPAN = re.compile(r"`([^`]+)`")


def dialect_in(text):
    words = " ".join(re.sub(r"\]\([^)]*\)", "", _SPAN.sub("", text)).split())
    return {
        found: better
        for pattern, better in DIALECT.items()
        for found in re.findall(rf"(?i)\b(?:{pattern})\b", words)
    }


def test_the_manual_has_at_most_16_pages():
    assert len(MANUAL) <= 16


def test_the_readme_has_under_1000_words():
    assert len(README.read_text("utf-8").split()) < 1000


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_prose_uses_standard_terms(page):
    assert dialect_in(prose(page)) == {}


def test_the_dialect_is_noticed_only_in_prose():
    text = "Settings place\nnew objects in place of `care` by setting a [*viewpoint*](a.md#room)."
    assert dialect_in(text).keys() == {"Settings", "place new"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_command_in_a_sentence_or_a_synopsis_has_its_options(page, capsys):
    synopses = [block.text for block in blocks(page) if block.language == "text"]
    for text in [*_SPAN.findall(prose(page)), *"".join(synopses).splitlines()]:
        if found := re.match(r"tripletune (?!job)([a-z]+)", text):
            with pytest.raises(SystemExit, match=r"^0$"):
                main([found[1], "--help"])
            known = re.findall(r"--[\w-]+", capsys.readouterr().out)
            assert set(re.findall(r"--[\w-]+", text)) <= set(known), text
