"""The tutorial shows what its commands really print."""

import re
import shlex
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support.command import run

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL)
EXAMPLES = [
    (language, code.strip(), shown)
    for (language, code), (following, shown) in pairwise(BLOCKS)
    if following == "text"
]
COMMANDS = [(code, shown) for language, code, shown in EXAMPLES if language == "sh"]
REAL_MODEL = "--backend hf:"
SCORE = "harness score --task sample --replies replies.jsonl"


@pytest.fixture(autouse=True)
def _as_a_newcomer(provider, monkeypatch):
    """With the tutorial's file of replies and no key. Nothing may reach a model."""
    [replies] = [code for language, code in BLOCKS if language == "json"]
    Path("replies.jsonl").write_text(replies, encoding="utf-8")
    monkeypatch.delenv("OPENAI_API_KEY")
    yield
    assert not provider.asked


def printed_by(command):
    done = run(*shlex.split(command)[1:])
    assert done.code == 0, (command, done.err)
    return done


def steady_lines(text):
    """Without the padding at the ends of lines, or prices, which come from another package."""
    return [re.sub(r"(?<=cost:) +\$[\d.]+", "", line.rstrip()) for line in text.splitlines()]


def assert_shows(shown, printed):
    """A line of three dots stands for any number of lines."""
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in steady_lines(shown)
    )
    text = "".join(f"{line}\n" for line in steady_lines(printed))
    assert re.fullmatch(pattern, text), f"The tutorial shows:\n{shown}\nIt now prints:\n{printed}"


def test_the_commands_print_what_is_shown():
    light = [(command, shown) for command, shown in COMMANDS if REAL_MODEL not in command]
    assert [command.split()[1] for command, _ in light] == ["tasks", "eval", "score", "report"]
    for command, shown in light:
        assert_shows(shown, printed_by(command).out)


def test_the_real_models_tables_follow_from_its_replies():
    shown = next(shown for command, shown in COMMANDS if REAL_MODEL in command)
    done = printed_by(SCORE)
    tables = shown[shown.index("\n\n") + 1 : shown.index("sample, hf:")]
    assert "known/order/f1" in tables
    assert_shows(f"...\n{tables}...\n", done.out)
    [warning] = re.findall(r"^Warning: .*", shown, re.MULTILINE)
    assert warning in done.err


def test_the_python_prints_what_is_shown(capsys):
    [(code, shown)] = [(code, shown) for language, code, shown in EXAMPLES if language == "python"]
    exec(code, {})
    assert_shows(shown, capsys.readouterr().out)
