"""The same job for Inspect: one photo and the same prompt per call, with a simple scorer."""

import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, ContentImage, ContentText
from inspect_ai.scorer import includes
from inspect_ai.solver import generate


@task
def insects(data):
    system, question = json.loads(Path(data, "prompt.json").read_text())

    def sample(photo):
        content = [ContentImage(image=str(photo), detail="high"), ContentText(text=question)]
        messages = [ChatMessageSystem(content=system), ChatMessageUser(content=content)]
        return Sample(input=messages, target="Danaus")

    photos = sorted(Path(data).rglob("*.jpg"))
    return Task(dataset=[sample(photo) for photo in photos], solver=generate(), scorer=includes())
