"""Run a user's own strategy.

The function is called for a sample until it asks for a reply that is not stored. Those that all the
samples lack are then bought together, and the function is called again from its start. So it needs
no threads and keeps no state, and resuming is the same as going on.
"""

import hashlib
import io
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import replace

from ..backends.backend import Backend
from ..core import (
    OUT_OF_TURNS,
    Failure,
    InputError,
    Message,
    Outcome,
    Params,
    PhotoRef,
    Reply,
    Request,
    Sample,
    clean_text,
    is_plainly_whole,
    request_keys,
    require_known,
    without_secrets,
    words,
)
from ..dispatch.cache import Cache
from ..images.sources import PhotoError, store_photo
from ..settings import FLAGS, MAX_DRAWS, Settings
from ..storage.journal import Journal
from ..strategies.second_try import whole_reply
from .experiment import read_settings
from .lanes import Lane
from .load import Model, PreparedRun, choose_backend, lane_settings
from .params import choose_params, higher_cap_for


class Lacking(BaseException):
    """Ends a call of the user's function, past any `except Exception` of theirs."""

    def __init__(self, lane: Lane, request: Request) -> None:
        self.lane, self.request, self.key = lane, request, lane.key_of(request)


class _OutOfTurns(BaseException):
    pass


class Errand(NamedTuple):
    """One draw of one sample: the key of its outcome, and the task's own request."""

    key: str
    sample: Sample
    opening: Request


class OwnStrategy:
    """A run's strategy, with the backends that it has asked so far."""

    def __init__(self, prepared: PreparedRun, journal: Journal, cache: Cache | None) -> None:
        self.prepared, self.journal, self._cache = prepared, journal, cache
        self.own_lane = self._lane(prepared.backend, prepared.settings, prepared.higher_cap)
        self._others: dict[str, tuple[Lane, Params]] = {}
        self._earlier: dict[str, list[str]] = {}
        """By errand: the keys that its function asked for when it was last called."""
        self._outdated: set[str] = set()
        """The errands whose stored outcome is no longer what the function gives."""

    @property
    def lanes(self) -> list[Lane]:
        return [self.own_lane, *(lane for lane, _ in self._others.values())]

    def errands(self) -> Iterator[Errand]:
        """Those that have no outcome yet, or an outdated one."""
        errands = self._all_errands()
        return (e for e in errands if e.key not in self.journal or e.key in self._outdated)

    def check_finished(self) -> None:
        """Call the function again for each stored outcome, to find those that are outdated.

        The run's name holds the function's version, but not those of the files that it reads or
        the backends that it names. If it now asks other questions, it is another experiment.
        """
        for errand in self._all_errands():
            if not (stored := self.journal.reply(errand.key)):
                continue
            now = self.advance(errand)
            if isinstance(now, Failure):
                raise InputError(
                    f"--strategy: for {errand.sample.id}, {now.message.rstrip('.')}. Correct it."
                )
            if now == stored:
                continue
            steps = filter(None, map(self.journal.reply, stored.steps or ()))
            asks_the_same = isinstance(now, Reply) and now.steps == stored.steps
            if not asks_the_same and all(map(is_plainly_whole, steps)):
                raise InputError(
                    f"--strategy: for {errand.sample.id} it no longer asks what it did in "
                    f"{self.prepared.folder.path}, so a backend or file that it uses has changed. "
                    "Move that folder away, or pass another --results. Its replies stay cached."
                )
            self._outdated.add(errand.key)

    def _all_errands(self) -> Iterator[Errand]:
        prepared, spec = self.prepared, self.prepared.spec
        key_of, dialogues = (
            request_keys(spec.backend, spec.period),
            prepared.task.dialogues(spec.params),
        )
        seen = set()
        for sample in (sample for sample in prepared.dataset.samples if not sample.fault):
            for dialogue in dialogues:
                [request] = next(dialogue(sample.inputs))
                if (key := key_of(request)) not in seen:
                    seen.add(key)
                    yield Errand(key, sample, replace(request, to=None))

    def advance(self, errand: Errand) -> Reply | Failure | Lacking:
        """Call the function once. Raises InputError if it names a backend that cannot be used."""
        assert self.prepared.aids.strategy
        name, function = self.prepared.aids.strategy[:2]
        try:
            asking = _Asking(self, errand)
            found = asking.outcome(asking.call(function))
        except Lacking as lacking:
            keys, before = [*asking.keys, lacking.key], self._earlier.get(errand.key, [])
            self._earlier[errand.key] = keys
            if keys[: len(before)] != before:
                return Failure(
                    "fatal",
                    f"{name} asks something else each time that it is called. Make it depend "
                    "only on its arguments and the replies.",
                )
            return lacking.with_traceback(None)  # Its frames hold the sample's decoded photos.
        except _OutOfTurns:
            return Reply("", "length", OUT_OF_TURNS, cost_usd=0, steps=tuple(asking.keys))
        except PhotoError as error:
            return Failure("rejected", str(error))
        except InputError:
            raise
        except (Exception, SystemExit) as error:  # noqa: BLE001 (the user's code runs here)
            raised = f"{name} raised {error!r}{_line_of(error, function)}"
            return Failure("rejected", without_secrets(clean_text(raised)))
        return found or Failure("fatal", f"{name} must return the text of the answer.")

    def lane_for(self, backend: Model | None, own: dict[str, Any]) -> tuple[Lane, Params]:
        """The run's own backend has the run's settings, and any other only those given to `ask`."""
        prepared = self.prepared
        if backend is None and not own:
            return self.own_lane, prepared.spec.params
        allowed = [name for name, flag in FLAGS.items() if flag.for_judges and flag.for_one_call]
        require_known("--strategy", "setting of ask", own, allowed)
        if (name := repr([backend, sorted(own.items())])) not in self._others:
            if backend is None:
                settings = read_settings({**prepared.settings, **own}, "the settings given to ask")
            else:
                settings = lane_settings(prepared.settings, **own)
            chosen = choose_backend(backend or prepared.model, settings, prepared.notes.warn)
            params = choose_params(prepared.task, chosen, settings)
            lane = self._lane(chosen, settings, higher_cap_for(params, settings))
            self._others[name] = lane, params
        return self._others[name]

    def _lane(self, backend: Backend, settings: Settings, higher_cap: int | None) -> Lane:
        period, photos = str(self.prepared.spec.period), self.prepared.dataset.photos
        return Lane(backend, settings, period, photos, self.journal, self._cache, higher_cap)


class _Asking:
    """One call of the user's function."""

    def __init__(self, strategy: OwnStrategy, errand: Errand) -> None:
        self._strategy, self._opening = strategy, errand.opening
        self._library = strategy.prepared.dataset.photos
        images = errand.sample.inputs.images
        self.pictures = [self._library.picture(image) for image in images]
        self._known = dict(zip(map(_pixels_of, self.pictures), images, strict=True))
        self._repeats: Counter[str] = Counter()
        self.keys: list[str] = []
        self._replies: list[Reply] = []
        self._halt: BaseException | None = None

    def call(self, function: Callable[..., object]) -> object:
        """What the function returns, unless `ask` ended it. Catching that does not undo it."""
        try:
            return function(list(self.pictures), self._opening.messages[-1].text, self.ask)
        finally:
            if self._halt:
                raise self._halt

    def ask(self, photos: Any, text: str, backend: Model | None = None, **settings: Any) -> str:
        if self._halt:
            raise self._halt
        try:
            return self._recall(photos, text, backend, settings)
        except (Lacking, _OutOfTurns, InputError) as halt:
            self._halt = halt
            raise

    def _recall(
        self, photos: Any, text: str, backend: Model | None, settings: dict[str, Any]
    ) -> str:
        if not isinstance(text, str):
            raise TypeError("ask(photos, text) takes a text")
        if len(self._replies) == self._strategy.prepared.task.aids.max_turns:
            raise _OutOfTurns
        lane, params = self._strategy.lane_for(backend, settings)
        request = self._request(photos if isinstance(photos, Sequence) else [photos], text, params)
        key = lane.key_of(request)
        # The same question again is a fresh draw.
        request = replace(request, draw=request.draw + MAX_DRAWS**2 * self._repeats[key])
        self._repeats[key] += 1
        _, reply = whole_reply(partial(self._stored, lane), request, lane.higher_cap)
        assert isinstance(reply, Reply)
        self._replies.append(reply)
        return reply.text

    def _stored(self, lane: Lane, request: Request) -> tuple[str, Outcome]:
        """Raises Lacking, unless the reply is stored or it is a second try that was rejected."""
        key = lane.key_of(request)
        if reply := lane.recall(request):
            self.keys.append(key)
            return key, reply
        failure = self._strategy.journal.outcome(key)
        is_rejected = isinstance(failure, Failure) and failure.kind == "rejected"
        if is_rejected and request.is_second_try(lane.higher_cap):
            return key, failure
        raise Lacking(lane, request)

    def outcome(self, text: object) -> Reply | None:
        """What the function returned, with the ending of the reply that it was made from."""
        if not isinstance(text, str):
            return None
        source = _source_of(text, self._replies)
        tokens = source.tokens if source.text == text else None
        return Reply(
            clean_text(text), source.stop, cost_usd=0, tokens=tokens, steps=tuple(self.keys)
        )

    def _request(self, photos: Sequence[Any], text: str, params: Params) -> Request:
        """The task's own question is sent as a plain run sends it, and so shares its reply."""
        *before, question = self._opening.messages
        asked = Message("user", (*map(self._reference, photos), clean_text(text)))
        if text != question.text:
            params = replace(params, pattern=None, schema=None)
        return Request((*before, asked), params, self._opening.draw)

    def _reference(self, picture: Any) -> PhotoRef:
        """A picture that the function made or changed is kept among the cache's photos."""
        if (pixels := _pixels_of(picture)) not in self._known:
            picture.convert("RGB").save(file := io.BytesIO(), "PNG", compress_level=1)
            sha256 = hashlib.sha256(file.getvalue()).hexdigest()
            path = self._strategy.prepared.cache / "photos" / f"{sha256}.png"
            self._library.add({sha256: store_photo(path, file.getvalue())})
            self._known[pixels] = PhotoRef(sha256)
        return self._known[pixels]


def _source_of(text: str, replies: Sequence[Reply]) -> Reply:
    """The latest reply with a text's words, or else with all of them and more, or else the last."""
    said, latest_first = words(text), replies[::-1]
    same = (reply for reply in latest_first if words(reply.text) == said)
    holding = (reply for reply in latest_first if set(said) <= set(words(reply.text)))
    return next(chain(same, holding, latest_first), Reply(""))


def _line_of(error: BaseException, function: Callable[..., object]) -> str:
    """Where it last passed through the function's own file, without the path of that."""
    file = getattr(getattr(function, "__code__", None), "co_filename", None)
    lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == file]
    return f" at line {lines[-1]}" if lines else ""


def _pixels_of(picture: Any) -> tuple[Any, ...]:
    return picture.mode, picture.size, hashlib.sha256(picture.tobytes()).digest()
