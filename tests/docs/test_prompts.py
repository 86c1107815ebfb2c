"""The guide to ablating and choosing prompts runs as it is written."""

from pathlib import Path

import pytest

from tests.support.command import run
from tests.support.guides import run_commands
from tests.support.searching import Searching


@pytest.mark.slow
def test_the_guides_commands_run(provider):
    Searching(provider, species=16)
    assert "TUNED ON THIS DATA" in run_commands("prompts.md")[-1]
    assert "persona=none" in Path("wording.tex").read_text()
    run("report", "--out", "report.html")
    assert "Ablation effects" in Path("report.html").read_text()
    assert "Held-out gain" in Path("report.html").read_text()
