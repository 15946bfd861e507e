"""The manual's pages that need no data of their own, and the links between all pages."""

import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


@pytest.mark.parametrize("manual", [ROOT / "docs"], ids=["present"])
class TestExamples:
    @pytest.mark.parametrize(
        "page", ["../README", "compatibility", "guarantees", "layout", "moving", "netcdf", "python"]
    )
    def test_on_a_disk(self, run_manual, page):
        run_manual(f"{page}.md", os.environ)

    def test_on_a_bucket(self, run_manual, with_bucket):
        run_manual("stores.md", with_bucket)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []
