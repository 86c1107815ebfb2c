"""Install from a wheel and from a git URL, and run the sample from an unrelated folder.

Usage: python -m tests.install_check UV [uv's index options]
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.loopback import serving
from tests.support.provider import Provider
from tests.support.specimens import ROOT


def check(source, uv, sources, provider):
    with tempfile.TemporaryDirectory() as folder:

        def call(*command):
            environment = os.environ | provider.environment()
            options = {"cwd": folder, "env": environment, "stdout": subprocess.PIPE, "check": True}
            return subprocess.run(command, **options).stdout

        call(uv, "venv", "--quiet", "--python", sys.executable, "env")
        pins = ["--constraints", ROOT / "requirements.lock"]
        call(uv, "pip", "install", "--quiet", "--python", "env", *sources, *pins, source)
        harness = Path(folder, "env/bin/harness")
        tasks = json.loads(call(harness, "tasks", "--json"))["tasks"]
        assert len(tasks) == len(list(ROOT.glob("tasks/*.toml"))), tasks
        assert all(Path(task["file"]).is_relative_to(Path(folder).resolve()) for task in tasks)
        assert list(Path(folder).rglob("_builtin/tasks/sample/README.md")), "credits are missing"
        done = json.loads(
            call(harness, "eval", "--backend", "gpt-4o", "--task", "sample", "--json")
        )
        assert done["counts"]["answered"] == 9, done
        no_extra = [harness, "eval", "--backend", "hf:any/model", "--task", "sample"]
        refused = subprocess.run(no_extra, cwd=folder, capture_output=True, text=True)
        assert refused.returncode == 2, refused
        assert ".[local]" in refused.stderr, refused
    print(f"Installed and ran from {source}")


def main(uv, *sources):
    uv, provider = Path(uv).resolve(), Provider()
    with tempfile.TemporaryDirectory() as dist, serving(provider.routes()) as provider.url:
        # uv builds the wheel from the sdist, so a file missing from either is caught.
        subprocess.run([uv, "build", "--quiet", "--out-dir", dist, *sources, ROOT], check=True)
        for source in (next(Path(dist).glob("*.whl")), f"git+{ROOT.as_uri()}"):
            check(source, uv, sources, provider)


if __name__ == "__main__":
    main(*sys.argv[1:])
