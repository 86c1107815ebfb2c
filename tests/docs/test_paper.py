"""The guide goes from four models to a table, a figure and a verified bundle."""

from pathlib import Path

import pytest

from tests.support.guides import blocks, run_commands
from tests.support.rivals import wrong_on
from tests.support.specimens import NOVEL, Specimens, made_up_lineages


@pytest.mark.slow
def test_the_guides_commands_run(provider, capsys):
    data = Specimens(Path("insects"), made_up_lineages(12), NOVEL)
    misses = {"gpt-4.1": [0], "gpt-4o-mini": range(20), "claude-sonnet-4-6": range(3)}
    provider.script = wrong_on(data, misses)
    estimate, compared, *_, verified = run_commands("paper.md")
    assert "Requests:        112" in estimate
    assert compared.startswith("GPT-4o has the best Species F1, 1.000, clearly ahead of Mini; ")
    assert r"\textbf{100.00}" in Path("main.tex").read_text()
    figure = Path("figures/terraincognita-from-order-to-species-known.pdf")
    assert figure.read_bytes().startswith(b"%PDF")
    assert verified.startswith("Every number is reproduced")
    exec(blocks("paper.md", "python")[0], {})
    assert "gpt-4o scores 1.000" in capsys.readouterr().out
