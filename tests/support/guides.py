"""Run a page of the manual."""

import re
import shlex
from pathlib import Path

from .command import run
from .specimens import ROOT


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def run_commands(page):
    """Each must succeed. Returns what they printed."""
    printed = []
    for command in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        words = shlex.split(command, comments=True)[1:]
        matches = ([word] if "*" not in word else sorted(Path().glob(word)) for word in words)
        done = run(*(word for found in matches for word in found))
        assert done.code == 0, (command, done.err)
        printed.append(done.out)
    return printed
