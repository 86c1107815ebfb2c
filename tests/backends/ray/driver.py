"""Run `harness eval --ray local` once or more, with the stand-in engines among the backends.

The argument is a JSON list with each command's backend and flags. It prints a JSON list with each
command's exit code, output and error output.
"""

import json
import sys
from contextlib import ExitStack

from harness.backends import routes
from harness.backends.ray.cluster import connected
from tests.backends.ray.engines import ROUTES
from tests.support.command import run

if __name__ == "__main__":
    commands = json.loads(sys.argv[1])
    routes._ROUTES.update(ROUTES)
    with ExitStack() as stack:
        if len(commands) > 1:  # A cluster takes longer to start than a command does to run.
            stack.enter_context(connected("local", cpus=2))
        finished = [run("eval", "--ray", "local", "--json", "--backend", *one) for one in commands]
    print(json.dumps([[done.code, done.out, done.err] for done in finished]))
