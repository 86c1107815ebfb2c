"""Every setting of a run, declared once.

The flags of the command, `--vary`, study files, the signatures in Python and an ablation's name all
follow from `Settings`. An Experiment holds the same settings once they are checked, in groups.
"""

import ast
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from types import UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    Protocol,
    TypedDict,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

MAX_DRAWS = 1000
F = TypeVar("F", bound=Callable[..., Any])


class Frame(Protocol):
    """A pandas DataFrame of labels, with each photo's path in a column called file."""

    @property
    def columns(self) -> Any: ...


class Flag(NamedTuple):
    """How a setting is written and checked, besides its type."""

    role: Literal["asks", "scores", "speed", "storage"]
    """What the setting changes: the requests, the scores, the speed, or where files are kept.

    Only the first two kinds are part of an ablation's name."""
    metavar: str | None = None
    default: Any = None
    least: Any = None
    most: Any = None
    """The bounds of a number, or of the length of a text."""
    spelling: str | None = None
    """The flag on the command line, if it is not the setting's name with dashes."""
    varies: bool = False
    """True if `--vary` accepts the setting as a factor."""
    unset: str | None = None
    """The level of `--vary` that leaves the setting at its default."""
    in_title: bool = False
    """True if a leaderboard's title shows the value, since it can set two leaderboards apart."""


_asks, _speed = partial(Flag, "asks"), partial(Flag, "speed")
_varies = partial(Flag, "asks", varies=True, unset="default")
_optional = partial(Flag, "asks", varies=True, unset="none")


class Settings(TypedDict, total=False):
    """The keyword arguments of `evaluate`, which are the flags of `harness eval`."""

    data: Annotated[str | Path | Frame | None, _asks("PATH")]
    """The task's files, instead of its own source."""
    data_options: Annotated[
        Mapping[str, Any],
        _asks("KEY=VALUE", {}, spelling="--data-option"),
    ]
    """Options of the task's loader, such as subset=all."""
    columns: Annotated[Mapping[str, str], _asks("ROLE=NAME", {}, spelling="--column")]
    """What a column of your table is for, such as label=img_species or event=burst."""
    download: Annotated[bool, _speed(default=False)]
    """Fetch the photos that your table only links to."""
    include_people: Annotated[bool, _asks(default=False)]
    """Also send the photos that are marked as people or as private."""
    exact_places: Annotated[bool, _asks(default=False)]
    """Use the whole place of a record that is marked as withheld or obscured."""
    ranks: Annotated[str | Sequence[str] | None, _asks("RANK,...")]
    """Ask for these instead of the usual four, such as class,order,tribe or kingdom-species."""
    limit: Annotated[int | None, _asks("N", least=1, in_title=True)]
    """Ask about only this many specimens, each with all its photos."""
    seed: Annotated[int, _asks("N", default=0, in_title=True)]
    """Decides what --limit picks, what is held out, and all that is random in --perturb."""
    prompt: Annotated[str | Path | None, _asks("NAME|FILE", varies=True)]
    """Another prompt than the task's."""
    factors: Annotated[Mapping[str, str], _asks("FACTOR=LEVEL", default={}, spelling="--set")]
    """Levels of the prompt's factors."""
    perturb: Annotated[Sequence[str], _asks("NAME[:SEVERITY]", default=[])]
    """Ask again with a change: flip, rotation, crop, blur, jpeg, low-resolution, greyscale,
    low-light, paraphrase, option-order, no-image, wrong-image or FILE.py:FUNCTION."""
    strategy: Annotated[
        str | Callable[..., str] | None,
        _asks("NAME", least=1, varies=True),
    ]
    """The way of asking: single, rank-by-rank, multiple-choice, or your own FILE.py:FUNCTION."""
    tool: Annotated[
        Sequence[str | Callable[..., Any]],
        _optional("NAME", default=[]),
    ]
    """A tool that the model may call: zoom, checklist, or your own FILE.py:FUNCTION."""
    max_turns: Annotated[int | None, _varies("N", least=1, most=1000)]
    """The most replies for one answer. By default 6 with tools, and 100 for your own strategy."""
    candidates: Annotated[str | Path | None, _optional("FILE")]
    """The taxa that may occur, for the prompt, multiple choice, zero-shot or checklist."""
    examples_from: Annotated[str | Path | None, _optional("PATH")]
    """Other labelled photos to show as examples: four, unless --set examples says otherwise."""
    retriever: Annotated[str | None, _optional("embed:MODEL", unset="random")]
    """An encoder that picks each photo's nearest examples. By default they are random."""
    draws: Annotated[
        int | None,
        _asks("K", least=1, most=MAX_DRAWS, varies=True),
    ]
    """Ask so many times, and take a vote."""
    views: Annotated[int | None, _asks("N", least=1, varies=True, in_title=True)]
    """Send up to this many photos of a specimen together."""
    probe: Annotated[str | None, _asks("NAME", varies=True)]
    """The classifier for an encoder: linear, neighbours, open-set or zero-shot."""
    min_confidence: Annotated[float | None, _varies("P", least=0, most=1)]
    """Below this, --probe zero-shot says Unknown. By default 0.5."""
    taxonomy: Annotated[str | Path | None, Flag("scores", "FILE|none|gbif", in_title=True)]
    """Where synonyms come from. By default, GBIF is sent the names on which a reply and its label
    disagree."""
    fix_spelling: Annotated[bool, Flag("scores", default=False)]
    """Correct a name that is one letter away from a name in the checklist."""
    max_tokens: Annotated[int | None, _varies("N", least=1)]
    """The most tokens in each reply, reasoning included."""
    temperature: Annotated[float | None, _varies("T", least=0, most=2)]
    """The sampling temperature. Not sent unless given."""
    reasoning_effort: Annotated[str | None, _varies("LEVEL")]
    """How hard a model thinks: none, minimal, low, medium, high, xhigh or max."""
    thinking: Annotated[str | int | None, _varies("off|on|TOKENS")]
    """Whether a model thinks before it answers, or for how many tokens. By default, its own way."""
    constrain: Annotated[bool | None, _varies()]
    """Force the reply into the answer format. By default, for open models if the task says so."""
    extra_body: Annotated[str | Mapping[str, Any] | None, _asks("JSON")]
    """More fields for each request's body, such as {"top_p": 0.9}."""
    ask_again: Annotated[Sequence[str], _asks("STATUS", default=[])]
    """Buy once more the replies that were refused, truncated or invalid. This biases scores."""
    period: Annotated[
        str | None,
        _asks("LABEL", least=1, most=40, in_title=True),
    ]
    """A new period asks a hosted model afresh. By default, this quarter."""
    resolution: Annotated[int | None, _asks("PIXELS", least=16, varies=True, unset="full")]
    """Shrink photos to this long side."""
    originals: Annotated[bool, _varies(default=False)]
    """Send photos at full size where they are accepted."""
    base_url: Annotated[str | Sequence[str] | None, _asks("URL")]
    """The server to ask, or one for each backend. vllm: takes several."""
    options: Annotated[
        Mapping[str, Any],
        _asks("KEY=VALUE", default={}, spelling="--option"),
    ]
    """Options of the backend, such as device=cpu for hf:."""
    max_cost: Annotated[
        float | None,
        _speed("USD", least=0, most=10**12),
    ]
    """The most that this command may spend, in US dollars."""
    price: Annotated[Sequence[float] | None, Flag("scores", "INPUT,OUTPUT[,CACHED]")]
    """US dollars per million tokens, instead of the list price."""
    batch: Annotated[bool, _speed(default=False)]
    """Use the Batch API at half price. Repeat the command to collect."""
    # This changes no request, but stored ablations have it in their names.
    abandon_batches: Annotated[bool, _asks(default=False)]
    """Ask again for batches that cannot be fetched."""
    ray: Annotated[str | None, _speed("ADDRESS|local")]
    """Spread a vllm:, hf: or embed: model over Ray."""
    replicas: Annotated[int | None, _speed("N", least=1, most=1000)]
    """Copies of the model under Ray. By default, as many as the GPUs hold."""
    concurrency: Annotated[int | None, _speed("N", least=1, most=1000)]
    """The most calls at once to each provider. By default, as many as it keeps up with."""
    rpm: Annotated[int | None, _speed("N", least=1, most=10**12)]
    """The most requests a minute. By default, what the provider says that it allows."""
    tpm: Annotated[int | None, _speed("N", least=1, most=10**12)]
    """The most tokens a minute, in and out. By default, what the provider says that it allows."""
    timeout: Annotated[
        float | None,
        _speed("SECONDS", least=0.001, most=86_400),
    ]
    """How many seconds one call may take. By default 300, or more for a high --max-tokens."""
    retries: Annotated[int, _speed("N", default=14, least=0)]
    """How often one call is tried again."""
    results: Annotated[str | Path, Flag("storage", "DIR", default="results")]
    """Where runs are kept."""
    cache: Annotated[
        str | Path,
        Flag(
            "storage",
            "DIR",
            default="cache",
        ),
    ]
    """Where replies are cached."""


def field_docs(documented: type) -> dict[str, str]:
    """Read the docstring under each field of a class from its source, since Python drops those."""
    module = ast.parse(Path(inspect.getfile(documented)).read_text(encoding="utf-8"))
    classes = {node.name: node.body for node in module.body if isinstance(node, ast.ClassDef)}
    return {
        ast.unparse(field.target): " ".join(ast.literal_eval(doc.value).split())
        for field, doc in pairwise(classes[documented.__name__])
        if isinstance(field, ast.AnnAssign) and isinstance(doc, ast.Expr)
    }


FLAGS: dict[str, Flag] = {n: get_args(hint)[-1] for n, hint in Settings.__annotations__.items()}
HELP = field_docs(Settings)
TYPES = get_type_hints(Settings)
IN_MANIFEST = ("strategy", "draws", "views")
"""The settings that override the key of the same name in a task's manifest."""
FOR_DOCTOR = ("extra_body", "base_url", "options", "price", "timeout")
FOR_IDENTIFY = [name for name in FLAGS if name not in ("data", "data_options", "perturb")]


def flag_of(name: str) -> str:
    """How a setting is spelt on the command line."""
    return FLAGS[name].spelling or f"--{name.replace('_', '-')}"


def kinds_of(name: str) -> tuple[Any, ...]:
    """The types that a setting may have, the usual one first."""
    hint = TYPES[name]
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def is_list_of_texts(kind: Any) -> bool:
    """Whether a setting of this type is a flag that may be repeated."""
    return get_origin(kind) is Sequence and float not in get_args(kind)


def takes_settings(function: F, names: Sequence[str] = tuple(FLAGS)) -> F:
    """Spell out a function's `**settings`, for `help()` and for notebooks."""
    signature = inspect.signature(function)
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    own += [keyword(name, default=FLAGS[name].default, annotation=TYPES[name]) for name in names]
    vars(function)["__signature__"] = signature.replace(parameters=own)
    listed = "".join(f"\n    {name}: {HELP[name]}" for name in names)
    function.__doc__ = f"{inspect.getdoc(function)}\n\nSettings:{listed}"
    return function
