"""What holds for every command: warnings, errors, signals and exit codes."""

import logging
import signal
from typing import Any

import click

WRONG_INPUT, INCOMPLETE = 2, 3


class Harness(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        from ..core import InputError
        from .terminal import WarningHandler, complain

        log, handler = logging.getLogger("harness"), WarningHandler()
        log.addHandler(handler)
        log.propagate = False
        # A scheduler's SIGTERM and a closed terminal deserve the same care as Ctrl-C.
        endings = [s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP")]
        endings = [s for s in endings if signal.getsignal(s) == signal.SIG_DFL]  # Respect nohup.
        for ending in endings:
            signal.signal(ending, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except InputError as error:
            complain(str(error))
            ctx.exit(WRONG_INPUT)
        except KeyboardInterrupt:
            complain("Interrupted. The same command carries on from here.")
            ctx.exit(INCOMPLETE)
        finally:
            for ending in endings:
                signal.signal(ending, signal.SIG_DFL)
            log.removeHandler(handler)
            log.propagate = True
