"""`transformers serve`, started with as few imports as it can do with."""

import multiprocessing
import sys

UNUSED = ("boto3", "scipy", "sklearn", "triton")
"""The server imports these if they are installed, and a model on a CPU needs none of them."""

if __name__ == "__main__":
    sys.modules.update(dict.fromkeys(UNUSED))
    if sys.platform == "linux":
        # The model has a process of its own. If that were spawned, it would import torch again.
        forking = multiprocessing.get_context("fork")
        multiprocessing.get_context = lambda method=None: forking

    from transformers.cli.transformers import app

    app(["serve", *sys.argv[1:]])
