"""The guide goes from four models to a table, a figure and a verified bundle."""

from pathlib import Path

import pytest

from tests.support.guides import blocks, run_commands
from tests.support.rivals import wrong_on
from tests.support.specimens import NOVEL, Specimens, made_up_lineages


@pytest.mark.slow
def test_the_guides_commands_run(provider, capsys):
    data = Specimens(Path("insects"), made_up_lineages(12), NOVEL)
    misses = {"gpt-5.6-sol": [0], "gpt-5.4-mini": range(20), "claude-sonnet-4-6": range(3)}
    provider.script = wrong_on(data, misses)
    estimate, compared, *_, verified, _ = run_commands("paper.md")
    assert "Requests:        112" in estimate
    assert compared.startswith("Luna has the best Species F1, 1.000, clearly ahead of Mini; ")
    assert r"\textbf{100.00}" in Path("main.tex").read_text()
    figure = Path("figures/terraincognita-from-order-to-species-known.pdf")
    assert figure.read_bytes().startswith(b"%PDF")
    assert verified.startswith("Every number is reproduced")
    exec(blocks("paper.md", "python")[0], {})
    assert "gpt-6-luna scores 1.000" in capsys.readouterr().out
