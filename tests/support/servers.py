"""Servers that others wrote, each on a loopback port that the system picks."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from .waiting import wait_until

QUIET = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_TELEMETRY": "False",
}
STARTUP = Path(__file__).with_name("startup")
QUICK_START = {"PYTHONPATH": str(STARTUP)}
"""The environment for a Python process that spends most of its life on imports."""
TRANSFORMERS_SERVE = (sys.executable, STARTUP / "transformers_serve.py")


@contextmanager
def server(command, log):
    """Run a command that takes --host and --port, and yield its address once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    environment = os.environ | QUIET | QUICK_START

    def is_listening():
        assert process.poll() is None, log.read_text()
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with (
        log.open("w") as output,
        subprocess.Popen(
            command, stdout=output, stderr=output, cwd=log.parent, env=environment
        ) as process,
    ):
        try:
            wait_until(is_listening)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
