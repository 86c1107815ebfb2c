"""Call a user's own strategy on the replies that are stored.

The function is called for a sample until it asks for a reply that is not stored. Once that reply is
bought, the function is called again from its start. So it needs no thread and keeps no state, and
resuming is the same as going on.
"""

import hashlib
import io
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import replace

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
    without_secrets,
    words,
)
from ..dispatch.backend_queue import BackendQueue
from ..images.sources import PhotoError, store_photo
from ..settings import MAX_DRAWS
from ..strategies.second_try import complete_reply
from .experiment import Model
from .job import Job

QueueFor = Callable[[Model | None, dict[str, Any]], BackendQueue]
"""Gives the queue for the backend and the settings that a strategy passed to `ask`."""


class SampleDraw(NamedTuple):
    """One draw of one sample, for which the strategy gives one answer."""

    key: str
    """The key under which the answer is stored in the journal."""
    sample: Sample
    question: Request
    """The request that the task itself would send."""


class ReplyNeeded(BaseException):
    """Ends a call of the user's function. Its `except Exception` cannot catch this."""

    def __init__(self, queue: BackendQueue, request: Request, earlier_keys: Sequence[str]) -> None:
        self.queue, self.request, self.key = queue, request, queue.store.key_of(request)
        self.keys = [*earlier_keys, self.key]
        """The keys of all that the function has asked for in this call."""


class _OutOfTurns(BaseException):
    pass


def call_strategy(job: Job, draw: SampleDraw, queue_for: QueueFor) -> Outcome | ReplyNeeded:
    """Call the function once, and give its answer, its failure or the reply that it needs next.

    Raises InputError if it names a backend or a setting that cannot be used.
    """
    assert job.extras.strategy
    name, function = job.extras.strategy.name, job.extras.strategy.function
    try:
        call = _Call(job, draw, queue_for)
        text = call.run(function)
    except ReplyNeeded as needed:
        return needed.with_traceback(None)  # The traceback holds the sample's decoded photos.
    except _OutOfTurns:
        return Reply("", "length", OUT_OF_TURNS, cost_usd=0, steps=tuple(call.keys))
    except PhotoError as error:
        return Failure("rejected", str(error))
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # noqa: BLE001 (the user's code runs here)
        raised = f"{name} raised {error!r}{_line_of(error, function)}"
        return Failure("rejected", without_secrets(clean_text(raised)))
    if not isinstance(text, str):
        return Failure("fatal", f"{name} must return the text of the answer.")
    source = _source_of(text, call.replies)
    tokens = source.tokens if source.text == text else None
    return Reply(clean_text(text), source.stop, cost_usd=0, tokens=tokens, steps=tuple(call.keys))


class _Call:
    """One call of the user's function, and the `ask` that it is given."""

    def __init__(self, job: Job, draw: SampleDraw, queue_for: QueueFor) -> None:
        self._job, self._question, self._queue_for = job, draw.question, queue_for
        images = draw.sample.inputs.images
        self._pictures = [job.dataset.photos.picture(image) for image in images]
        self._photo_of = dict(zip(map(_pixels_of, self._pictures), images, strict=True))
        self._times_asked: Counter[str] = Counter()
        self._halt: BaseException | None = None
        self.keys: list[str] = []
        self.replies: list[Reply] = []

    def run(self, function: Callable[..., object]) -> object:
        """Give what the function returns. If `ask` raised, raise that, even if it was caught."""
        try:
            return function(list(self._pictures), self._question.messages[-1].text, self.ask)
        finally:
            if self._halt:
                raise self._halt

    def ask(self, photos: Any, text: str, backend: Model | None = None, **settings: Any) -> str:
        if self._halt:
            raise self._halt
        try:
            return self._reply_to(photos, text, backend, settings).text
        except (ReplyNeeded, _OutOfTurns, InputError) as halt:
            self._halt = halt
            raise

    def _reply_to(
        self, photos: Any, text: str, backend: Model | None, settings: dict[str, Any]
    ) -> Reply:
        if not isinstance(text, str):
            raise TypeError("ask(photos, text) takes a text")
        if len(self.replies) == self._job.task.extras.max_turns:
            raise _OutOfTurns
        queue = self._queue_for(backend, settings)
        pictures = photos if isinstance(photos, Sequence) else [photos]
        request = self._request(pictures, text, queue.params)
        # Asking the same question again makes a fresh draw.
        key = queue.store.key_of(request)
        request = replace(request, draw=request.draw + MAX_DRAWS**2 * self._times_asked[key])
        self._times_asked[key] += 1
        _, reply = complete_reply(
            partial(self._stored, queue), request, queue.store.second_try_max_tokens
        )
        assert isinstance(reply, Reply)
        self.replies.append(reply)
        return reply

    def _stored(self, queue: BackendQueue, request: Request) -> tuple[str, Outcome]:
        """Give the stored reply, or the rejection of a second try. Or else raise ReplyNeeded."""
        store = queue.store
        key = store.key_of(request)
        if reply := store.find(request, key):
            self.keys.append(key)
            return key, reply
        if request.is_second_try(store.second_try_max_tokens) and store.was_rejected(key):
            return key, store.outcome(key)
        raise ReplyNeeded(queue, request, self.keys)

    def _request(self, pictures: Sequence[Any], text: str, params: Params) -> Request:
        """Make the request. The task's own question is sent as in a plain run, to share a reply."""
        *before, question = self._question.messages
        asked = Message("user", (*map(self._reference, pictures), clean_text(text)))
        if text != question.text:
            params = replace(params, pattern=None, schema=None)
        return Request((*before, asked), params, self._question.draw)

    def _reference(self, picture: Any) -> PhotoRef:
        """Refer to a picture by its hash. One that the function made is saved in the cache."""
        if (pixels := _pixels_of(picture)) not in self._photo_of:
            picture.convert("RGB").save(file := io.BytesIO(), "PNG", compress_level=1)
            sha256 = hashlib.sha256(file.getvalue()).hexdigest()
            path = self._job.experiment.storage.cache / "photos" / f"{sha256}.png"
            self._job.dataset.photos.add({sha256: store_photo(path, file.getvalue())})
            self._photo_of[pixels] = PhotoRef(sha256)
        return self._photo_of[pixels]


def _source_of(text: str, replies: Sequence[Reply]) -> Reply:
    """Find the reply that an answer was made from, since the answer inherits its stop reason.

    That is the latest reply with the same words, or else with all of them, or else the last one.
    """
    said, latest_first = words(text), replies[::-1]
    same = (reply for reply in latest_first if words(reply.text) == said)
    holding = (reply for reply in latest_first if set(said) <= set(words(reply.text)))
    return next(chain(same, holding, latest_first), Reply(""))


def _line_of(error: BaseException, function: Callable[..., object]) -> str:
    """Name the last line of the function's own file that an error passed through."""
    file = getattr(getattr(function, "__code__", None), "co_filename", None)
    lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == file]
    return f" at line {lines[-1]}" if lines else ""


def _pixels_of(picture: Any) -> tuple[Any, ...]:
    return picture.mode, picture.size, hashlib.sha256(picture.tobytes()).digest()
