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
        # Schedulers end a job with SIGTERM. It deserves the same care as Ctrl-C.
        on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except InputError as error:
            complain(str(error))
            ctx.exit(WRONG_INPUT)
        except KeyboardInterrupt:
            complain("Interrupted. The same command carries on from here.")
            ctx.exit(INCOMPLETE)
        finally:
            signal.signal(signal.SIGTERM, on_terminate)
            log.removeHandler(handler)
            log.propagate = True
