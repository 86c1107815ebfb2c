"""A real engine through the harness, beside a bare loop over the same requests.

Usage: python -m perf.engines hf|vllm MODEL [PHOTOS [OPTIONS_AS_JSON]]

Each arm has a process and an engine of its own. It warms up on other photos, and is timed from its
first request to its last reply, so that loading the model is left out.
"""

import asyncio
import json
import multiprocessing
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from PIL import Image

from harness.backends.backend import Call
from harness.images import downloads as links
from harness.pipeline import task_plan
from harness.pipeline.dispatcher import ask_and_score
from harness.pipeline.experiment import experiment_for
from harness.pipeline.load import load
from tests.support.published import TRIPLETS, BioInteract
from tests.support.specimens import ROOT

ROUNDS, MAX_TOKENS, BATCH = 2, 4, 8


def lay_out(root, photos, skip):
    """Seven questions each about distinct crops of the sample photographs."""
    data = BioInteract(root, [TRIPLETS[n % 3] for n in range(photos)], 1)
    originals = sorted(ROOT.glob("tasks/sample/*.jpg"))
    for number, row in enumerate(data.rows, skip):
        with Image.open(originals[number % len(originals)]) as photo:
            cropped = photo.crop((number, number, *photo.size))
            cropped.save(root / "images" / links.file_name_of(row["imageURL"]), "JPEG", quality=90)
    return str(root)


def conversations(setup, image_part):
    paths = setup.dataset.photos.paths()
    for sample in setup.dataset.samples:
        [message] = setup.task.first_request(setup.spec.params, sample.inputs).messages
        photo = image_part(Image.open(paths[message.parts[0].sha256]))
        yield [{"role": "user", "content": [photo, {"type": "text", "text": message.text}]}]


def bare_vllm(model, options):
    from vllm import LLM, SamplingParams

    llm = LLM(model, **options)

    def ask(setup):
        asked = list(conversations(setup, lambda photo: {"type": "image_pil", "image_pil": photo}))
        start = time.perf_counter()
        llm.chat(asked, SamplingParams(max_tokens=MAX_TOKENS, temperature=0), use_tqdm=False)
        return time.perf_counter() - start

    return ask


def bare_hf(model, options):
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(model, do_image_splitting=False)
    processor.tokenizer.padding_side = "left"
    dtype = options.get("dtype", "float32")
    network = transformers.AutoModelForImageTextToText.from_pretrained(model, dtype=dtype)

    def ask(setup):
        asked = list(conversations(setup, lambda photo: {"type": "image", "image": photo}))
        start = time.perf_counter()
        for at in range(0, len(asked), BATCH):
            inputs = processor.apply_chat_template(
                asked[at : at + BATCH],
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
                processor_kwargs={"padding": True},
            ).to(dtype=network.dtype)
            processor.batch_decode(network.generate(**inputs, max_new_tokens=MAX_TOKENS))
        return time.perf_counter() - start

    return ask


def through_harness(warm_up, setup):
    """One run, in which the warm-up's requests are sent as the engine is opened."""
    backend, marks = setup.backend, []
    send, calls = backend.send, warm_up_calls(warm_up)
    warming = None

    async def warmed(batch):
        nonlocal warming
        warming = warming or asyncio.ensure_future(warm())
        await warming
        return await send(batch)

    async def warm():
        size = backend.limits.batch_size
        await asyncio.gather(*(send(calls[at : at + size]) for at in range(0, len(calls), size)))
        marks.append(time.perf_counter())

    backend.send = warmed
    [result] = ask_and_score([setup], None, lambda progress: marks.append(time.perf_counter()))
    assert result.status == "complete"
    return marks[-1] - marks[1]


def warm_up_calls(setup):
    photos, recipe = setup.dataset.photos, setup.backend.identity.images
    requests = (
        setup.task.first_request(setup.spec.params, s.inputs) for s in setup.dataset.samples
    )
    return [Call(r, {i: photos.prepare(i, recipe) for i in r.images}) for r in requests]


def arm(name, route, model, options, warm_up, data):
    """Requests a second."""
    with tempfile.TemporaryDirectory() as folder:
        places = {"results": f"{folder}/results", "cache": f"{folder}/cache"}
        settings = {"max_tokens": MAX_TOKENS, "options": options, **places}
        first, setup = load(
            [
                experiment_for(f"{route}:{model}", "biointeract", {"data": path, **settings})
                for path in (warm_up, data)
            ]
        )
        if name == "bare":
            ask = {"vllm": bare_vllm, "hf": bare_hf}[route](model, options)
            ask(first)
            return len(setup.dataset.samples) / ask(setup)
        if name == "shuffled":
            rng = random.Random(0)
            task_plan._ORDERS["photo"] = lambda request: rng.random()
        return len(setup.dataset.samples) / through_harness(first, setup)


def main(route, model, photos="12", options="{}"):
    names = ["bare", "harness", "shuffled"] if route == "vllm" else ["bare", "harness"]
    rates = {name: [] for name in names}
    with tempfile.TemporaryDirectory() as folder:
        warm_up = lay_out(Path(folder, "warm"), 1, skip=0)
        data = lay_out(Path(folder, "data"), int(photos), skip=1)
        for turn in range(ROUNDS):
            for name in names[:: -1 if turn % 2 else 1]:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    given = (name, route, model, json.loads(options), warm_up, data)
                    rates[name].append(process.submit(arm, *given).result())
                print(f"{name}: {rates[name][-1]:.3f} requests a second", flush=True)
    means = {name: statistics.mean(found) for name, found in rates.items()}
    for name in (name for name in names if name != "harness"):
        print(f"harness / {name}: {means['harness'] / means[name]:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
