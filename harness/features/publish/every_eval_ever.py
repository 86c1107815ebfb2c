"""Write runs in the format of Every Eval Ever, a shared record of models' evaluations.

Each run becomes an aggregate file with its scores, and a file with a line for each sample and rank.
"""

import hashlib
import math
import re
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from ... import __version__
from ...backends.pricing.model_facts import model_facts
from ...core import Sample, log
from ...files.writing import atomic_path, cannot_write, write_json
from ...runs.exchanges import Turn, exchanges
from ...runs.run import Run, arms_of
from ...scoring.marking import Mark
from ...scoring.perturbations import all_scores
from ...scoring.scored_samples import ScoredSamples

SCHEMA_VERSION = "0.3.0"
_DEVELOPERS = {"gemini": "google"}
"""The developers that the record calls by another name than the table of models does."""
_OWN_ROUTES, _OPEN_ROUTES = ("hf", "embed", "vllm", "ollama", "python"), ("hf", "vllm", "ollama")

Document = dict[str, Any]


def write_evaluation(run: Run, shown: Run, out: Path) -> None:
    """Write one run under `out`/data. Writing it again replaces its two files.

    The settings, samples and prompts are those of `shown`, which may be the run's anonymous copy.
    """
    if failed := run.scores.counts["failed"]:
        log.warning(f"{run.name} is incomplete. Its files leave out {failed:,} unanswered samples.")
    model = _model_info(shown)
    name = uuid.UUID(bytes=hashlib.sha256(run.name.encode()).digest()[:16], version=4)
    folder = PurePosixPath("data", *map(_folder_name, [run.spec.task, *model["id"].split("/")]))
    now = str(int(time.time()))
    ids = {
        "schema_version": SCHEMA_VERSION,
        "evaluation_id": f"{run.spec.task}/{model['id']}/{now}",
    }
    ids["evaluation_id"] += f"-{name.hex[:8]}"  # One command may write several runs of a model.
    instances = ({**ids, "model_id": model["id"], **one} for one in _instances(run, shown))
    try:
        (out / folder).mkdir(parents=True, exist_ok=True)
        details = _write_lines(out, folder / f"{name}_samples.jsonl", instances)
        aggregate = {
            **ids,
            "evaluation_timestamp": run.info.created,
            "retrieved_timestamp": now,
            "source_metadata": _source_metadata(shown, model),
            "eval_library": {"name": "vlm-harness", "version": __version__},
            "model_info": model,
            "evaluation_results": list(_results(run, shown)),
            "detailed_evaluation_results": details,
        }
        write_json(out / folder / f"{name}.json", aggregate)
    except OSError as error:
        raise cannot_write(out / folder, error) from None


def _folder_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).strip(".") or "unknown"


def _write_lines(out: Path, file: PurePosixPath, instances: Iterator[Document]) -> Document:
    """Write the instances as JSON lines, and describe that file."""
    checksum, rows = hashlib.sha256(), 0
    with atomic_path(out / file) as draft, draft.open("wb") as lines:
        for instance in instances:
            lines.write(line := msgspec.json.encode(instance) + b"\n")
            checksum.update(line)
            rows += 1
    return {
        "format": "jsonl",
        "file_path": str(file),
        "hash_algorithm": "sha256",
        "checksum": checksum.hexdigest(),
        "total_rows": rows,
    }


def _texts(details: Mapping[str, object]) -> dict[str, str]:
    """Write details as texts, which is all that the format allows. Those not set are left out."""
    return {
        key: value if isinstance(value, str) else msgspec.json.encode(value).decode()
        for key, value in details.items()
        if value is not None and value != ""
    }


# The aggregate


def _model_info(run: Run) -> Document:
    route, model = run.spec.backend["route"], run.spec.backend["model"]
    facts = model_facts(route, model, warn=lambda message: None)
    deployment, availability = "unknown", "unknown"
    *owners, name = model.split("/")
    developer = owners[-1] if owners else "unknown"
    if route in _OWN_ROUTES:
        deployment = "self_deployed"
        availability = "open_weights" if owners and route in _OPEN_ROUTES else "unknown"
    elif facts.maker:
        deployment, availability = "externally_managed", "closed_weights"
        developer, name = _DEVELOPERS.get(facts.maker, facts.maker), facts.name
    return {
        "name": model,
        "id": f"{developer}/{name}",
        "developer": developer,
        "inference_platform": route,
        "additional_details": _texts(
            {
                "deployment_type": deployment,
                "model_availability": availability,
                "served_models": ", ".join(run.snapshots),
                "revision": run.spec.backend.get("settings", {}).get("revision"),
            }
        ),
    }


def _source_metadata(run: Run, model: Document) -> Document:
    is_hosted = model["additional_details"]["deployment_type"] == "externally_managed"
    scores = run.scores
    return {
        "source_name": "vlm-harness",
        "source_type": "evaluation_run",
        "source_organization_name": "unknown",
        "evaluator_relationship": "third_party" if is_hosted else "other",
        "additional_details": _texts(
            {
                "period": run.spec.period and run.period,
                "status": scores.status,
                "counts": scores.counts,
                "primary_metric": scores.headline[0],
                "names_as_written": scores.names_as_written,
                "asked_again": " ".join(run.spec.asked_again),
                "notice": run.notice,
            }
        ),
    }


def _source_data(run: Run) -> Document:
    data = run.spec.data
    details = {"digest": data.digest, "revision": data.revision, "limit": data.limit}
    about = {"dataset_name": run.spec.task, "additional_details": _texts(details)}
    if data.revision:
        return about | {"source_type": "hf_dataset", "hf_repo": data.source}
    return about | {"source_type": "other"}


def _generation_config(run: Run) -> Document:
    params, prompt = run.spec.params, run.spec.prompt
    arguments = {"temperature": params.temperature, "prompt_template": prompt.text}
    limit = {"max_tokens": params.max_tokens} if params.max_tokens else {}
    details = {
        "prompt_levels": prompt.levels,
        "reasoning_effort": params.reasoning_effort,
        "thinking": params.thinking,
        "constrained": params.is_constrained,
        "strategy": run.task.extras.strategy or run.task.strategy.name,
        "draws": run.task.draws,
        "tools": ", ".join(run.task.extras.tools),
    }
    return {"generation_args": arguments | limit, "additional_details": _texts(details)}


def _results(run: Run, shown: Run) -> Iterator[Document]:
    """Yield a result for each of the run's scores that is defined."""
    (answered,), scorers = arms_of([run])
    bounds = {
        name: one.bounds for name, one in all_scores(scorers, ScoredSamples(answered)).items()
    }
    shared = {"source_data": _source_data(shown), "generation_config": _generation_config(shown)}
    for name, score in run.scores.metrics.items():
        if score.value is None or not math.isfinite(score.value):
            continue
        uncertainty: Document = {"num_samples": score.n}
        if score.low is not None and score.high is not None:
            uncertainty["confidence_interval"] = {
                "lower": score.low,
                "upper": score.high,
                "confidence_level": 0.95,
                "method": run.scores.interval,
            }
        yield {
            "evaluation_result_id": name,
            "evaluation_name": run.spec.task,
            "metric_config": _metric_config(run, name, bounds.get(name, (-math.inf, math.inf))),
            "score_details": {
                "score": score.value,
                "details": _texts({"clusters": score.clusters}),
                "uncertainty": uncertainty,
            },
            **shared,
        }


def _metric_config(run: Run, name: str, bounds: tuple[float, float]) -> Document:
    (title, meaning), (lowest, highest) = run.task.explain(name), bounds
    return {
        "metric_id": f"{run.spec.task}/{name}",
        "metric_name": title,
        "evaluation_description": meaning,
        "lower_is_better": run.task.oriented_score(name, 1) < 0,
        "score_type": "continuous",
        "min_score": lowest if math.isfinite(lowest) else "-Infinity",
        "max_score": highest if math.isfinite(highest) else "Infinity",
    }


# The instances


def _instances(run: Run, shown: Run) -> Iterator[Document]:
    """Yield a line for each scored field of each answered sample that is right or wrong."""
    for sample, marked, turns in zip(shown.samples, run.marked, exchanges(shown), strict=True):
        if not sample.is_tested:
            continue
        conversation = _conversation(run, turns)
        photos = " ".join(image.sha256 for image in sample.inputs.images)
        about = {"photo_sha256": photos, "cluster": sample.cluster, "split": sample.split}
        for field, mark in zip(run.task.marker.fields, marked.marks, strict=True):
            if mark.right is None:
                continue
            result = _result_of(run, sample, field, mark)
            yield {
                "evaluation_name": run.spec.task,
                **({"evaluation_result_id": result} if result else {}),
                "sample_id": f"{sample.id}#{field}",
                "input": {"raw": turns[0].asked, "reference": _reference(mark)},
                **conversation,
                "answer_attribution": [_attribution(conversation, mark)],
                "evaluation": {"score": float(mark.right), "is_correct": mark.right},
                "metadata": _texts(about | {"sample": sample.id, "field": field}),
            }


def _result_of(run: Run, sample: Sample, field: str, mark: Mark) -> str | None:
    """Name the score that is the mean of such lines, if the run has one."""
    names = [f"{sample.split}/{field}/accuracy", "accuracy"]
    if sample.split == "novel" and field == "species":
        names = ["novel/species/abstain_rate"]
    elif not mark.truth:
        names = []
    return next((name for name in names if run.value(name) is not None), None)


def _reference(mark: Mark) -> list[str]:
    return list(mark.truth) if mark.truth or mark.is_multilabel else ["Unknown"]


def _conversation(run: Run, turns: Sequence[Turn]) -> Document:
    """Give a sample's replies. Those of several draws are alternatives, and no conversation."""
    if run.task.most_turns == 1 and not run.task.extras.strategy:
        output: Document = {"raw": [turn.reply for turn in turns]}
        if any(turn.thoughts for turn in turns):
            output["reasoning_trace"] = [turn.thoughts for turn in turns]
        return {"interaction_type": "single_turn", "output": output}
    messages: list[Document] = []
    for turn in turns:
        messages.append({"turn_idx": len(messages), "role": "user", "content": turn.asked})
        reply = {"content": turn.reply, "reasoning_trace": turn.thoughts or None}
        messages.append({"turn_idx": len(messages), "role": "assistant", **reply})
    kind = "agentic" if run.task.extras.tools else "multi_turn"
    return {"interaction_type": kind, "messages": messages}


def _attribution(conversation: Document, mark: Mark) -> Document:
    last = len(conversation["messages"]) - 1 if "messages" in conversation else 0
    return {
        "turn_idx": last,
        "source": f"messages[{last}].content" if last else "output.raw",
        "extracted_value": mark.said_text,
        "extraction_method": "custom",
        "is_terminal": True,
    }
