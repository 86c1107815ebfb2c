"""The progress display shows each run and the time left, in a terminal and without one."""

import io
from types import SimpleNamespace

import pytest
from rich.console import Console

import harness
from harness.console import progress as display_module
from harness.console.progress import ProgressDisplay
from harness.pipeline.experiment import experiment_for
from harness.pipeline.load import load
from harness.pipeline.progress import Progress, RunProgress, run_labels
from tests.support.provider_replies import Http

HOSTILE = "[red]x[/blue]\x1b[2J\nnext"


class Screen:
    """A display with a clock that the test sets. Its rows are drawn on request, by no thread."""

    def __init__(self, monkeypatch):
        self.console = Console(file=io.StringIO(), width=80, height=12, force_terminal=False)
        self.display, self._now = ProgressDisplay(), 0
        monkeypatch.setattr(display_module, "error_console", self.console)
        monkeypatch.setattr(display_module, "time", SimpleNamespace(monotonic=lambda: self._now))

    def show(self, seconds, *runs):
        self._now, runs = seconds, tuple(RunProgress(*run) for run in runs)
        done, total = sum(run.done for run in runs), sum(run.total for run in runs)
        self.display.show(Progress(done, total, 1.5, runs))

    @property
    def lines(self):
        return self.console.file.getvalue().splitlines()

    @property
    def rows(self):
        """The rows that a terminal would show, without their bars."""
        with self.console.capture() as drawn:
            self.console.print(self.display._draw())
        rows = drawn.get().splitlines()
        return [" ".join(word for word in row.split() if word.strip("━╸╺-")) for row in rows]


@pytest.fixture
def screen(monkeypatch):
    return Screen(monkeypatch)


def test_runs_that_go_at_once_end_with_the_slowest(screen):
    screen.show(0, *((label, 0, 100, "asking") for label in ("fast", "slow", "broke")))
    screen.show(
        60, ("fast", 75, 100, "asking"), ("slow", 20, 100, "asking"), ("broke", 4, 100, "stopped")
    )
    assert screen.rows == [
        "fast 75/100 0:20 left",
        "slow 20/100 4:00 left",
        "broke 4/100 stopped",
        "Total 99/300 4:00 left, spent $1.50",
    ]
    assert screen.lines == [
        "Asking 0/300, spent $1.50: fast 0/100, slow 0/100, broke 0/100",
        "Asking 99/300, spent $1.50, 4:00 left: fast 75/100, slow 20/100, broke 4/100 stopped",
    ]


def test_a_run_that_waits_its_turn_is_timed_from_its_own_start(screen):
    screen.show(0, ("hosted", 0, 100, "asking"), ("local", 0, 100, "waiting"))
    screen.show(50, ("hosted", 50, 100, "asking"), ("local", 0, 100, "waiting"))
    assert screen.rows[1:] == [
        "local 0/100 waiting",
        "Total 50/200 at least 0:50 left, spent $1.50",
    ]
    screen.show(200, ("hosted", 100, 100, "done"), ("local", 0, 100, "asking"))
    screen.show(600, ("hosted", 100, 100, "done"), ("local", 10, 100, "asking"))
    assert screen.rows[0] == "hosted 100/100 done"
    assert screen.lines[-1] == "Asking 110/200, spent $1.50, 1:00:00 left: local 10/100"


def test_one_run_has_one_row_and_lines_are_occasional(screen):
    for seconds in range(40):
        screen.show(seconds, ("gpt-4o", seconds, 40, "asking"))
    screen.show(40, ("gpt-4o", 40, 40, "done"))
    assert screen.rows == ["gpt-4o 40/40 done in 0:40, spent $1.50"]
    assert screen.lines == [
        "Asking 0/40, spent $1.50",
        "Asking 30/40, spent $1.50, 0:10 left",
        "Asking 40/40, spent $1.50",
    ]


def test_what_is_unfinished_at_the_end_has_stopped(screen):
    with screen.display:
        screen.show(0, ("a", 0, 9, "asking"), ("b", 0, 9, "waiting"))
        screen.show(5, ("a", 5, 9, "asking"), ("b", 0, 9, "waiting"))
    assert screen.rows[-1] == "Total 5/18 stopped, spent $1.50"
    assert screen.lines[-1] == "Asking 5/18, spent $1.50: a 5/9 stopped, b 0/9 stopped"


def test_dozens_of_long_labels_fit_and_the_unfinished_are_shown(screen):
    finished = [(f"old {number}", 9, 9, "done") for number in range(30)]
    screen.show(0, *finished, *((f"{number} {'蛾' * 60}", 1, 9, "asking") for number in range(10)))
    *runs, total, hidden = screen.rows
    assert [(row.split()[0], row.split()[-1]) for row in runs] == [
        (str(number), "1/9") for number in range(9)
    ]
    assert total == "Total 280/360 spent $1.50"
    assert hidden == "(31 not shown: 1 asking, 30 done)"
    assert screen.lines[0].endswith("1/9, 2 not shown: 2 asking")


def test_cells_whose_labels_do_not_fit_keep_their_levels(screen):
    shared = "format=lines explain=off temperature=0.3 reasoning_effort=low"
    screen.show(0, *((f"{shared} draws={draws}", 0, 9, "asking") for draws in (1, 3)))
    assert screen.rows[:2] == ["lines off 0.3 low 1 0/9", "lines off 0.3 low 3 0/9"]


def test_a_line_says_that_the_only_run_has_stopped(screen):
    with screen.display:
        screen.show(0, ("gpt-4o", 0, 9, "asking"))
        screen.show(1, ("gpt-4o", 1, 9, "stopped"))
    assert screen.lines[-1] == "Asking 1/9, spent $1.50, stopped"


def test_a_label_stays_text(screen):
    screen.show(0, (HOSTILE, 0, 9, "asking"), ("plain", 0, 9, "asking"))
    for shown in (screen.rows[0], screen.lines[0]):
        assert "[red]x[/blue]\\x1b[2J next 0/9" in shown


@pytest.mark.parametrize(
    ("runs", "labels"),
    [
        ([("gpt-4o", {})], ["gpt-4o"]),
        ([("gpt-4o", {"draws": 3}), ("gpt-4.1", {})], ["gpt-4o", "gpt-4.1"]),
        ([("gpt-4o", {"seed": 1}), ("gpt-4o", {"seed": 2})], ["gpt-4o (1)", "gpt-4o (2)"]),
        (
            [
                ("gpt-4o", {"factors": {"format": level}, "temperature": temperature})
                for level in ("lines", "json")
                for temperature in (None, 0.0)
            ],
            [
                f"format={level} temperature={temperature}"
                for level in ("lines", "json")
                for temperature in ("default", "0.0")
            ],
        ),
    ],
)
def test_a_label_holds_only_what_tells_the_runs_apart(data, runs, labels):
    experiments = [
        experiment_for(model, "terraincognita", {"data": data.root, **settings})
        for model, settings in runs
    ]
    assert run_labels(load(experiments)) == labels


def test_the_callback_is_told_the_sums_and_each_runs_state(data, provider):
    provider.script = lambda asked: Http(401) if asked.model == "gpt-4.1" else data.perfect(asked)
    told = []
    results = harness.evaluate(
        ["gpt-4o", "gpt-4.1"], "terraincognita", data=data.root, on_progress=told.append
    )
    assert told[0].runs == (("gpt-4o", 0, 12, "asking"), ("gpt-4.1", 0, 12, "asking"))
    assert [run.state for run in told[-1].runs] == ["done", "stopped"]
    assert (told[-1].done, told[-1].total) == (12 + told[-1].runs[1].done, 24)
    assert told[-1].cost_usd == pytest.approx(results.cost_usd)
