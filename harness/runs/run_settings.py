"""The settings that tell one stored run from another."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from ..core import Params, digest
from ..settings import IN_MANIFEST
from .run import Run


def settings_of(run: Run, besides: Mapping[str, Any] = {}) -> dict[str, Any]:
    """Every setting in which two runs can differ, by a readable name, and then `besides`."""
    spec, checklist, extras = run.spec, run.checklist, run.task.extras
    has_own_code = extras.strategy or any(extras.tools.values())
    identity = {
        "task": spec.task,
        "backend": spec.model,
        "period": run.period,
        "prompt": spec.prompt.name,
        "text": digest(spec.prompt.text)[:6],
        "source": None if run.judged else Path(spec.data.source).name,
    }
    others = {
        **run.task.manifest.data.options,
        **msgspec.to_builtins(spec.params),
        **({"schema": "on"} if spec.params.schema else {}),
        **({"extra_body": json.dumps(extra)} if (extra := spec.params.extra_body) else {}),
        **spec.backend.get("settings", {}),
        "resolution": spec.backend.get("images", {}).get("long_side"),
        "endpoint": spec.backend.get("endpoint"),
        "perturbations": " ".join(spec.perturbations) or None,
        "second try": "off" if spec.sets_default_max_tokens else None,
        "ask_again": " ".join(spec.asked_again) or None,
        **{name: spec.manifest.get(name) for name in IN_MANIFEST},
        **({"strategy": extras.strategy.partition("@")[0]} if extras.strategy else {}),
        "tools": "+".join(extras.tools) or None,
        "max_turns": extras.max_turns if extras.tools else None,
        "code": digest([extras.strategy, extras.tools])[:6] if has_own_code else None,
        "candidate list": digest(extras.candidates)[:6] if extras.candidates else None,
        "examples from": extras.examples,
        "min_confidence": spec.manifest.get("min_confidence"),
        "probe": spec.manifest["readout"] if run.task.is_probed else None,
        "taxonomy": checklist and f"{checklist.source}@{checklist.digest[:6]}",
        "judged": run.judged,
        "limit": spec.data.limit,
        "seed": spec.data.seed,
    }
    # A user's factor may have any name, and must not replace a setting of the same name.
    taken = {*identity, *others, *Params.__struct_fields__, *besides}
    levels = {f"factor {f}" if f in taken else f: x for f, x in spec.prompt.levels.items()}
    return {**identity, **levels, **others, **besides}


def is_confounded_by_snapshot(first: Run, second: Run) -> bool:
    """True if two set-ups of one model, in one period, were answered by different snapshots.

    Their difference would pass for the effect of the set-up, though the model changed too.
    """
    if first is second or first.task.extras.strategy or second.task.extras.strategy:
        return False
    if (first.spec.model, first.period) != (second.spec.model, second.period):
        return False
    if first.spec.backend.get("endpoint") != second.spec.backend.get("endpoint"):
        return False
    return bool(first.snapshots and second.snapshots) and first.snapshots != second.snapshots
