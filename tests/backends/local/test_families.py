"""hf: and embed: on each popular architecture, and the options that large models need."""

import json
import shutil
from pathlib import Path

import pytest

import harness
from tests.support.command import run
from tests.support.families import FAMILIES, VISION, internvl, qwen3_5, qwen3_vl, save_family
from tests.support.published import Inquire

pytestmark = [pytest.mark.real_model, pytest.mark.xdist_group("model")]
SMALL = {"limit": 2, "resolution": 64}


def records(backend, **settings):
    plain = SMALL | {"constrain": False, "max_tokens": 12}
    return harness.evaluate(backend, "sample", **plain | settings).records()


def replies(backend, **settings):
    return list(records(backend, **settings)["reply"])


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_a_family_loads_sees_its_photos_and_keeps_to_the_format(family):
    backend = save_family(family, "model")
    thinking = "off" if family is qwen3_5 else None
    settings = SMALL | {"thinking": thinking, "perturb": ["no-image"], "max_tokens": 24}
    shown = harness.evaluate(backend, "sample", **settings)
    assert shown.status == "complete"
    assert shown.counts["failed"] == 0
    found = shown.records()
    assert found["reply"].str.match(" ?Order: [A-Z]").all()
    with_photo, without = (found[found["variant"].isna() == is_plain] for is_plain in (True, False))
    assert with_photo["input_tokens"].min() > without["input_tokens"].max()


def test_thinking_decides_for_a_model_that_thinks_by_default(tmp_path):
    backend = save_family(qwen3_5, "model")
    caps = {
        thinking: harness.estimate(backend, "sample", thinking=thinking, price=[0, 1e6], limit=1)
        for thinking in (None, "on")
    }
    assert {estimate.max_cost_usd for estimate in caps.values()} == {
        8192 + 32_000
    }  # With a second try.
    on, off = (records(backend, thinking=thinking)["input_tokens"] for thinking in ("on", "off"))
    assert list(off - on) == [len("</think>")] * 2
    data = Inquire(tmp_path / "i", {"A bee": [1, 0]})
    ranking = ["eval", "--backend", backend, "--task", data.task, "--data", data.root]
    run(*ranking).assert_refused("first token", "--thinking off")
    assert run(*ranking, "--thinking", "off").code == 0


def test_a_model_that_cannot_think_is_not_asked_to():
    with pytest.raises(harness.InputError, match=r"--thinking on: .* does not support it"):
        replies(save_family(qwen3_vl, "model"), thinking="on")


def test_only_the_request_decides_how_a_model_samples():
    plain = save_family(qwen3_vl, "plain")
    shipped = save_family(qwen3_vl, "shipped", do_sample=True, top_k=1, repetition_penalty=9.0)
    assert replies(shipped, max_tokens=60) == replies(plain, max_tokens=60)
    [draws] = replies(shipped, temperature=2, draws=5, limit=1, max_tokens=20)
    assert len(set(draws.split("\n\n"))) >= 5


def test_processor_and_template_arguments_reach_the_model():
    backend = save_family(internvl, "model")
    tiled = records(backend, resolution=200)["input_tokens"]
    options = {"processor_kwargs": '{"crop_to_patches": false}'}
    assert (records(backend, resolution=200, options=options)["input_tokens"] < tiled).all()
    thinker = save_family(qwen3_5, "thinker")
    options = {"chat_template_kwargs": {"enable_thinking": False}}
    assert replies(thinker, options=options) == replies(thinker, thinking="off") != replies(thinker)


def test_tiling_says_when_it_does_nothing_and_a_resolution_does_something():
    backend = save_family(qwen3_vl, "model")
    flags = ["--task", "sample", "--limit", 1, "--resolution", 64, "--option", "tiling=false"]
    assert "pass --resolution" in run("eval", "--backend", backend, *flags).err
    assert (
        records(backend)["input_tokens"] < records(backend, resolution=256)["input_tokens"]
    ).all()


def test_a_device_map_changes_no_reply_and_no_key():
    backend = save_family(qwen3_vl, "model")
    plain = replies(backend)
    assert (
        harness.evaluate(
            backend,
            "sample",
            constrain=False,
            max_tokens=12,
            options={"device_map": "auto"},
            **SMALL,
        ).counts["cached"]
        == 2
    )
    for device_map in ("auto", '{"": "cpu"}'):
        shutil.rmtree("cache")
        shutil.rmtree("results")
        assert replies(backend, options={"device_map": device_map}) == plain


def test_quantised_weights_are_another_model():
    backend = save_family(qwen3_vl, "model")
    assert replies(backend, options={"quantization": "4bit"}) != replies(backend)


def test_an_adapter_is_applied_and_pinned():
    import peft
    import transformers

    backend = save_family(qwen3_vl, "model")
    said = [replies(backend)]
    for rank in (2, 4):
        base = transformers.AutoModelForImageTextToText.from_pretrained("model")
        lora = peft.LoraConfig(
            r=rank, target_modules=["v_proj"], init_lora_weights=False, lora_alpha=64
        )
        peft.get_peft_model(base, lora).save_pretrained("adapter")
        said.append(replies(backend, options={"adapter": "adapter"}))
    assert len(set(map(str, said))) == 3


def vectors(backend, name):
    harness.evaluate(
        backend, "sample", probe="neighbours", results=name, cache=f"{name}-cache", limit=4
    )
    [journal] = Path(name).glob("*/journal.jsonl")
    return sorted(json.loads(line)["reply"]["vector"] for line in journal.read_text().splitlines())


def identity(results):
    [file] = Path(results).glob("*/run.json")
    return json.loads(file.read_text())["spec"]["backend"]["settings"]


def test_a_checkpoint_without_its_pooler_gives_the_same_vectors_each_time():
    import transformers

    transformers.ViTForImageClassification(transformers.ViTConfig(**VISION)).save_pretrained("vit")
    transformers.ViTImageProcessor().save_pretrained("vit")
    backend = "embed:vit"
    assert vectors(backend, "first") == vectors(backend, "second")
    assert identity("first")["pooling"] == "first token"


def test_a_whole_checkpoint_keeps_its_key_and_one_with_gaps_is_refused():
    import transformers

    transformers.ViTModel(transformers.ViTConfig(**VISION)).save_pretrained("vit")
    transformers.ViTImageProcessor().save_pretrained("vit")
    vectors("embed:vit", "whole")
    assert "pooling" not in identity("whole")
    transformers.ViTConfig(**VISION | {"num_hidden_layers": 2}).save_pretrained("vit")
    with pytest.raises(harness.InputError, match="would be random"):
        vectors("embed:vit", "gaps")


def test_dinov3_loads():
    import transformers

    transformers.DINOv3ViTModel(transformers.DINOv3ViTConfig(**VISION)).save_pretrained("dino")
    transformers.DINOv3ViTImageProcessor().save_pretrained("dino")
    assert len(set(vectors("embed:dino", "results"))) == 4


@pytest.mark.parametrize("kind", ["Siglip", "Siglip2"])
def test_siglip_is_given_lower_case_and_only_its_text_vectors_are_made_again(kind, monkeypatch):
    import torch
    import transformers

    from harness.backends.local import embed, encoders

    getattr(transformers, f"{kind}Config")().save_pretrained("siglip")
    seen = []

    class Encoder:
        """It stands in for the weights, to show what they are given."""

        reads_text = True

        def __init__(self, *details):
            pass

        def images(self, pictures):
            seen.extend(pictures)
            return torch.ones(len(pictures), 4)

        def texts(self, texts):
            seen.extend(texts)
            return torch.ones(len(texts), 4)

    monkeypatch.setattr(encoders, "TransformersEncoder", Encoder)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(embed, "_TRAINED_ON_LOWER_CASE", ())
        harness.evaluate("embed:siglip", "sample", probe="zero-shot")
    texts = [one for one in seen if isinstance(one, str)]
    assert any(text != text.lower() for text in texts)
    seen.clear()
    harness.evaluate("embed:siglip", "sample", probe="zero-shot")
    assert seen == [text.lower() for text in texts]


def test_no_model_runs_code_from_the_hub(monkeypatch):
    """On a GPU, transformers would by default download kernels in place of some layers."""
    import transformers

    backend = save_family(qwen3_vl, "model")
    transformers.ViTModel(transformers.ViTConfig(**VISION)).save_pretrained("vit")
    transformers.ViTImageProcessor().save_pretrained("vit")
    replaced = []
    monkeypatch.setattr(
        "transformers.modeling_utils.kernelize", lambda model, **options: replaced.append(model)
    )
    assert len(replies(backend)) == 2
    assert len(vectors("embed:vit", "vectors")) == 4
    assert [type(model).__name__ for model in replaced] == []
