"""Parts that cannot work together are refused before anything is loaded or sent."""

from collections.abc import Iterator, Mapping

from ..prompting import Prompt
from .manifest import Manifest
from .parts import PROBES

_NAMES_CLASSES = ("name", "scores", "species", "species-list")
_ONE_CLASS = ("classes", "fungiclef", "snakeclef", "wildvision", "wildvision-fungi")
_ANSWERS_FOR = (
    dict.fromkeys(_ONE_CLASS, ("name", "species"))
    | dict.fromkeys(("class-sets", "traits"), ("species-list",))
    | dict.fromkeys(("abstention", "confidence", "hierarchy", "ranks"), ("lineage",))
    | {"auc": ("scores",)}
)


def conflicts(manifest: Manifest, prompt: Prompt, levels: Mapping[str, str]) -> Iterator[str]:
    strategy, answer = manifest.strategy, manifest.answer
    confident = levels.get("confidence", "off") != "off"
    variable = {"rank-by-rank": "rank", "multiple-choice": "options"}.get(strategy)
    unsuited = (
        (variable and answer != "lineage")
        or (strategy == "relevance") != (answer == "likelihood")
        or (strategy == "tiles" and answer != "species-list")
        or strategy.startswith("embed-") != (manifest.readout in PROBES)
    )
    found = {
        f"--strategy {strategy} does not suit this task's answers": unsuited,
        f"--strategy {strategy} needs a prompt that uses the variable `{variable}`": variable
        and not prompt.uses(variable),
        "--draws needs an answer that can be voted on": manifest.draws > 1
        and answer not in ("lineage", "verdict", "grades", "species", "name"),
        "--set confidence suits neither --draws nor multiple choice": confident
        and (manifest.draws > 1 or strategy == "multiple-choice"),
        f"--strategy {strategy} cannot show examples": variable
        and levels.get("examples", "0") != "0",
        f"--set tiles needs --strategy tiles, not {strategy}": levels.get("tiles", "1") != "1"
        and strategy != "tiles",
        f'readout = "classes" cannot read the answer {answer}': manifest.readout == "classes"
        and answer not in _NAMES_CLASSES,
    }
    for metric in manifest.metrics if answer != "submitted" else ():
        fits = answer in _ANSWERS_FOR.get(metric, (answer,))
        found[f"the metric {metric} cannot score the answer {answer}"] = not fits
        found[f'the metric {metric} needs readout = "classes", and there is none'] = (
            fits
            and metric in _ANSWERS_FOR
            and answer != "lineage"
            and bool(manifest.prompt)
            and not manifest.readout
        )
    return (conflict for conflict, holds in found.items() if holds)
