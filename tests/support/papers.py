"""Write tables with `harness table`, and typeset them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from .command import run


def table(name="t.md", *flags):
    done = run("table", "--out", name, *flags)
    assert done.code == 0, done.err
    return Path(name).read_text(encoding="utf-8")


def assert_fits_an_article(latex):
    """Typeset tables in a plain article. None may be wider than the text, or taller than a page."""
    if not shutil.which("pdflatex"):
        assert not os.environ.get("CI"), "CI must install pdflatex"
        pytest.skip("needs pdflatex on the PATH")
    start = r"\documentclass{article}\usepackage{booktabs}"
    Path("paper.tex").write_text(f"{start}\\begin{{document}}\n{latex}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout, done.stdout
    assert "too large" not in done.stdout, done.stdout
