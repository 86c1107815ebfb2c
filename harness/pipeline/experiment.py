"""What the user asked for: a model, a task, and the checked settings in groups.

`harness.settings` says what each setting means. `field(name=...)` gives a setting's name where that
differs from the attribute's.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeGuard, cast

from msgspec import Struct, field
from msgspec.structs import replace

from ..core import InputError, user_path
from ..plugins import function_name
from .parse_settings import parse_settings

Model = str | Callable[..., Any]
"""A backend's name, or a function that stands for one."""


class DataSettings(Struct, frozen=True, kw_only=True):
    """Which photos are asked about."""

    path: str | None = field(name="data")
    options: Mapping[str, Any] = field(name="data_options")
    columns: Mapping[str, str]
    download: bool
    include_people: bool
    exact_places: bool
    ranks: Sequence[str]
    limit: int | None
    seed: int


class PromptSettings(Struct, frozen=True, kw_only=True):
    """What the model is asked about each photo, and with what help."""

    template: str | None = field(name="prompt")
    factors: Mapping[str, str]
    perturbations: Sequence[str] = field(name="perturb")
    strategy: str | Callable[..., str] | None
    tools: Sequence[str | Callable[..., Any]] = field(name="tool")
    max_turns: int | None
    candidates: str | None
    examples_from: str | None
    retriever: str | None
    draws: int | None
    views: int | None
    probe: str | None
    min_confidence: float | None
    ask_again: Sequence[str]


class DecodingSettings(Struct, frozen=True, kw_only=True):
    """How the model sees a photo and writes its reply."""

    max_tokens: int | None
    temperature: float | None
    reasoning_effort: str | None
    thinking: str | int | None
    constrain: bool | None
    extra_body: str | Mapping[str, Any] | None
    resolution: int | None
    originals: bool


class ScoringSettings(Struct, frozen=True, kw_only=True):
    """How names are compared with their labels."""

    taxonomy: str | Path | None
    fix_spelling: bool


class CostSettings(Struct, frozen=True, kw_only=True):
    """What replies cost, and how much may be spent on them."""

    max_cost: float | None
    price: Sequence[float] | None
    batch: bool
    abandon_batches: bool


class ConnectionSettings(Struct, frozen=True, kw_only=True):
    """Where the model runs, and how fast it is asked."""

    base_urls: Sequence[str] = field(name="base_url")
    options: Mapping[str, Any]
    ray: str | None
    replicas: int | None
    concurrency: int | None
    rpm: int | None
    tpm: int | None
    timeout: float | None
    retries: int

    @property
    def rate_limits(self) -> dict[str, int]:
        """The limits a minute that the user gave, by unit."""
        limits = {"requests": self.rpm, "tokens": self.tpm}
        return {unit: limit for unit, limit in limits.items() if limit}


class StorageSettings(Struct, frozen=True, kw_only=True):
    """Where replies and runs are kept, and under which period."""

    period: str | None
    results: Path
    cache: Path


GROUPS: dict[str, type[Struct]] = {
    "data": DataSettings,
    "prompt": PromptSettings,
    "decoding": DecodingSettings,
    "scoring": ScoringSettings,
    "cost": CostSettings,
    "connection": ConnectionSettings,
    "storage": StorageSettings,
}
"""The groups by their field in an Experiment. They are also the headings of `--help`."""


class Experiment(Struct, frozen=True):
    """One model on one task, with its settings. Nothing has been read or opened for it yet."""

    model: Model | None
    """None for a command that only looks at the data."""
    task: str
    data: DataSettings
    prompt: PromptSettings
    decoding: DecodingSettings
    scoring: ScoringSettings
    cost: CostSettings
    connection: ConnectionSettings
    storage: StorageSettings

    def with_settings(
        self, given: Mapping[str, Any], where: str = "the flags or settings"
    ) -> "Experiment":
        """A copy with some settings changed. They are named and checked as `evaluate`'s are."""
        parsed = _normalised(parse_settings(given, where))
        changed = {name: parsed[name] for name in given}
        groups = {
            name: replace(getattr(self, name), **_fields_of(group, changed))
            for name, group in GROUPS.items()
        }
        return replace(self, **groups)


def experiment_for(
    model: Model | None, task: str | Path | None, given: Mapping[str, Any]
) -> Experiment:
    """Check the settings of a command or a function, and sort them into an Experiment."""
    settings = _normalised(parse_settings(given))
    groups: dict[str, Any] = {
        name: group(**_fields_of(group, settings)) for name, group in GROUPS.items()
    }
    task = task or _task_for_own_data(groups["data"], groups["storage"].cache)
    return Experiment(model, str(task), **groups)


def experiments_for(
    backend: Model | Sequence[Model], task: str | Path | None, given: Mapping[str, Any]
) -> list[Experiment]:
    """Make an Experiment for each backend. Several servers are paired with them in order."""
    models = list(backend) if is_several(backend) else [cast(Model, backend)]
    if not models:
        raise InputError("The list of backends is empty. Give at least one.")
    shared = experiment_for(None, task, given)
    experiments = [replace(shared, model=model) for model in models]
    urls = shared.connection.base_urls
    if len(models) < 2 or len(urls) < 2:
        return experiments
    if len(urls) == len(models):
        pairs = zip(experiments, urls, strict=True)
        return [experiment.with_settings({"base_url": url}) for experiment, url in pairs]
    if all(isinstance(model, str) and model.startswith("vllm:") for model in models):
        return experiments  # Each model spreads its calls over all the servers.
    raise InputError("--base-url: give one for all, or one for each --backend, in order.")


def is_several(backend: object) -> TypeGuard[Iterable[Model]]:
    """True for a list of backends. A callable model that can be looped over is still one."""
    return isinstance(backend, Iterable) and not isinstance(backend, str) and not callable(backend)


def name_of_model(model: Model | None) -> str:
    """A backend as the command line would name it."""
    if isinstance(model, str):
        return model
    if callable(model):
        return f"python:{function_name(model)}"
    raise InputError(f"A backend is a name or a function, and not a {type(model).__name__}.")


def settings_in(*groups: type[Struct]) -> list[str]:
    """The names of the settings in these groups."""
    return [name for group in groups for name in group.__struct_encode_fields__]


def _fields_of(group: type[Struct], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the settings that belong to a group, under the names of its fields."""
    pairs = zip(group.__struct_fields__, settings_in(group), strict=True)
    return {attribute: settings[name] for attribute, name in pairs if name in settings}


def _normalised(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Give one form to the settings that a user may write in several."""
    folders = {name: user_path(settings[name]) for name in ("results", "cache")}
    lists = {name: as_list(settings[name]) for name in ("ranks", "base_url")}
    return {**settings, **folders, **lists}


def as_list(texts: str | Sequence[str] | None) -> list[str]:
    """Read a setting that may be one text or several."""
    return [text for text in ([texts] if isinstance(texts, str) else texts or ()) if text]


def _task_for_own_data(data: DataSettings, cache: Path) -> str:
    """Choose the built-in task that suits the labels of a user's own photos."""
    from ..suites.own_data.task_choice import task_for_own_data

    if not data.path:
        raise InputError("Give --task (see `harness tasks`), or --data with your own photos.")
    task = task_for_own_data(user_path(data.path), data.columns, cache / "photos")
    return "own-taxa" if data.ranks else task
