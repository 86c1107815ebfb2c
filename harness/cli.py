"""The `harness` command: its list of commands, and their shared handling of errors and signals.

A command only parses and prints. Its module is imported when it is used, so `--help` is quick.
"""

import logging
import signal
from importlib import import_module
from typing import Any

import click

# The commands under each heading of --help. Each has its folder in features/, and its summary.
_GROUPS = {
    "Prepare": {
        "check": ("check", "Show how a data set is read, before paying for a run."),
        "init": ("check", "Write a manifest for your own photos."),
        "doctor": ("doctor", "See what works with a backend, for about a cent."),
        "tasks": ("browse", "List tasks, or show what one sends."),
        "prompts": ("browse", "List prompts, or show one's text."),
    },
    "Ask and score": {
        "eval": ("evaluate", "Ask a model and score its replies."),
        "score": ("score", "Score a stored run, replies or a submission."),
        "ablate": ("ablate", "Measure what each prompt factor does."),
        "optimize": ("optimize", "Choose a prompt, and test it on held-out data."),
        "study": ("study", "Run a study file's whole matrix for one period."),
        "judge": ("judge", "Have a model grade runs' explanations."),
        "validate": ("judge", "Check a judge against people's grades."),
    },
    "Understand": {
        "compare": ("compare", "Test paired differences between runs."),
        "errors": ("compare", "Find weak taxa, weak slices and confusions."),
        "rank": ("compare", "Rank models across tasks, and test the ranking."),
        "history": ("study", "Show every model across periods."),
        "drift": ("study", "Tell a changed model from changed data."),
        "combine": ("score", "Vote or cascade over stored runs."),
    },
    "Use a model": {
        "threshold": ("identify", "Find the confidence that makes answers trustworthy."),
        "identify": ("identify", "Name unlabelled photos, into a sheet."),
    },
    "Publish": {
        "report": ("publish", "Write one HTML report, or its figures as files."),
        "table": ("publish", "Write a table for a paper."),
        "bundle": ("publish", "Pack runs into one file for a reviewer."),
        "verify": ("publish", "Check that a bundle's numbers are reproduced."),
    },
    "Housekeeping": {
        "runs": ("browse", "List stored runs."),
        "cache": ("cache", "Show, prune, export or import the cache."),
    },
}
_COMMANDS = {name: about for group in _GROUPS.values() for name, about in group.items()}


def _interrupt(number: int, frame: object) -> None:
    if signal.Signals(number).name == "SIGHUP":  # The shell and the system each send one.
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


class _Harness(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for heading, group in _GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), line) for name, (_, line) in group.items()])

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """Import and return the real command. The group itself lists only empty placeholders."""
        if args[0] in _COMMANDS:
            module = import_module(f"harness.features.{_COMMANDS[args[0]][0]}.command")
            commands = (one for one in vars(module).values() if isinstance(one, click.Command))
            return args[0], next(one for one in commands if one.name == args[0]), args[1:]
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Run a command, print its warnings, and turn its errors into exit codes."""
        from .console.terminal import INCOMPLETE, WRONG_INPUT, WarningHandler, print_error
        from .core import InputError, refusing_non_unicode

        log, handler = logging.getLogger("harness"), WarningHandler()
        log.addHandler(handler)
        log.propagate = False
        # A scheduler's SIGTERM and a closed terminal deserve the same care as Ctrl-C.
        signals = [s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP")]
        signals = [s for s in signals if signal.getsignal(s) == signal.SIG_DFL]  # Respect nohup.
        for number in signals:
            signal.signal(number, _interrupt)
        try:
            with refusing_non_unicode():
                return super().invoke(ctx)
        except InputError as error:
            print_error(str(error))
            ctx.exit(WRONG_INPUT)
        except KeyboardInterrupt:
            print_error("Interrupted. The same command carries on from here.")
            ctx.exit(INCOMPLETE)
        finally:
            for number in signals:
                signal.signal(number, signal.SIG_DFL)
            log.removeHandler(handler)
            log.propagate = True


@click.group(
    cls=_Harness,
    commands=[click.Command(name, short_help=line) for name, (_, line) in _COMMANDS.items()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="vlm-harness")
def main() -> None:
    """Prompt and judge vision-language models on biodiversity benchmarks and your own photos.

    \b
    A benchmark:
      harness eval --backend gpt-4o --task terraincognita

    \b
    Which of two models is better:
      harness eval --backend gpt-4o --backend claude-sonnet-4-6 --data FOLDER

    \b
    Your own photos, from an export or a spreadsheet to a sheet of identifications:
      harness check --data FOLDER
      harness eval --backend gpt-4o --data FOLDER --set confidence=stated --name trial
      harness threshold trial --precision 0.95
      harness identify NEW_FOLDER --like trial --out names.csv

    \b
    Exit codes:
      0  complete
      2  wrong usage or input; nothing was sent
      3  incomplete; the same command carries on
      4  a study's gate failed
    """
