"""journal.jsonl: requests, replies, failures and batch tickets, appended as they happen."""

import hashlib
import os
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from io import FileIO
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated

import msgspec

from ..core import UNASKED, EncodedPhoto, Failure, Outcome, Reply, Request, Ticket

_RESERVE_PER_CALL = 8192
"""The bytes of disk reserved for each call in flight. They are random, as zeros may compress."""
_HELD_IN_MEMORY = 64_000_000


class _Line(msgspec.Struct, gc=False):
    """The fields of a journal line that replay needs. Decoding skips the others."""

    key: str
    reply: Reply | None = None
    failure: Failure | None = None
    ticket: Ticket | None = None
    receipt: Annotated[str, msgspec.Meta(pattern=r"^(/\w[\w/%.~-]*)?$")] | None = None
    """The path at which the provider keeps a reply for collection, or "" once it is not needed.
    The pattern keeps an edited journal from sending the API key to another host."""


class _RequestOfLine(msgspec.Struct):
    request: Request | None = None


_decode_line = msgspec.json.Decoder(_Line).decode


class Journal:
    """A run's replies, failures and batch tickets, in a file that is only ever appended to.

    Replies stay on the disk, and only their offsets in the file are kept in memory. Lines that are
    added before `writing()` are buffered until then, so that planning a run writes nothing.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._reserve = path, path.with_name(".reserve")
        self._file: FileIO | None = None
        self._has_partial_line = False
        self._size = 0
        self._files = ExitStack()
        weakref.finalize(self, self._files.close)
        self._buffer: IO[bytes] | None = None
        self._offsets: dict[str, int] = {}
        self._unwritten: dict[str, Reply] = {}
        """The replies that could not be written to the disk."""
        self._failures: dict[str, Failure] = {}
        self._transient_failures: dict[str, list[Failure]] = {}
        self.receipts: dict[str, str] = {}
        self.tickets: dict[str, Ticket] = {}
        if path.exists():
            self._read()

    def __contains__(self, key: str) -> bool:
        return key in self._offsets

    def reply(self, key: str) -> Reply | None:
        if key in self._offsets:
            return self._line_at(self._offsets[key]).reply
        return self._unwritten.get(key)

    def request(self, key: str) -> Request | None:
        """The request that a stored reply answers, if the request was stored too."""
        if key not in self._offsets:
            return None
        return msgspec.json.decode(self._text_at(self._offsets[key]), type=_RequestOfLine).request

    @property
    def reply_count(self) -> int:
        return len(self._offsets) + len(self._unwritten)

    @property
    def size(self) -> int:
        """The bytes that have been read or written. Another command may have added more since."""
        return self._size

    def drop_offsets(self) -> None:
        """Free the memory of the offsets. No reply can be looked up afterwards."""
        self._offsets = {}

    def reply_keys(self) -> Iterator[str]:
        """The keys of the replies, in the order in which they were stored."""
        return iter(self._offsets)

    def failures(self, key: str) -> list[Failure]:
        """A request's transient failures, since its last failure of any other kind."""
        return self._transient_failures.get(key, [])

    def latest_failures(self) -> Iterable[Failure]:
        """The last failure of each request that has failed."""
        return self._failures.values()

    def replies(self) -> Iterator[Reply]:
        for offset in self._offsets.values():
            if reply := self._line_at(offset).reply:
                yield reply
        yield from self._unwritten.values()

    def exchanges(self) -> Iterator[tuple[Request, Reply]]:
        """Each stored request with its reply."""
        for key in self._offsets:
            if (request := self.request(key)) and (reply := self.reply(key)):
                yield request, reply

    def outcome(self, key: str) -> Outcome:
        return self.reply(key) or self._failures.get(key, UNASKED)

    @contextmanager
    def writing(self, in_flight: int) -> Iterator[None]:
        """Open the file for appending, and reserve space for the replies of `in_flight` calls.

        Raises OSError if the disk has no room for them.
        """
        with self._path.open("ab", buffering=0) as self._file:
            try:
                self._flush_buffer(self._file)
                self._reserve.write_bytes(os.urandom(in_flight * _RESERVE_PER_CALL))
                yield
            finally:
                self.free_reserve()
                with suppress(OSError):
                    os.fsync(self._file.fileno())
                self._file = None

    def free_reserve(self) -> None:
        """Free the reserved space, so that a full disk can still take the replies in flight."""
        with suppress(OSError):
            self._reserve.unlink()

    def add_reply(
        self,
        key: str,
        reply: Reply,
        request: Request | None,
        sent: Sequence[EncodedPhoto] | None = None,
    ) -> None:
        """Append a reply. `sent` is its request's photos, or None if this run did not send it."""
        self._unwritten[key] = reply
        photos = None if sent is None else [_describe_photo(photo) for photo in sent]
        offset = self._append({"key": key, "reply": reply, "request": request, "sent": photos})
        self._index_reply(key, reply, offset)
        del self._unwritten[key]

    def _index_reply(self, key: str, reply: Reply, offset: int) -> None:
        """For one key, keep a model's first reply, but the latest answer of a user's strategy."""
        if reply.steps is not None or key not in self._offsets:
            self._offsets[key] = offset

    def add_failure(self, key: str, failure: Failure) -> None:
        self._index_failure(key, failure)
        self._append({"key": key, "failure": failure})

    def _index_failure(self, key: str, failure: Failure) -> None:
        self._failures[key] = failure
        if failure.kind == "transient":
            self._transient_failures[key] = [*self.failures(key), failure]
        else:
            self._transient_failures[key] = []

    def add_receipt(self, key: str, path: str) -> None:
        self.receipts[key] = path
        self._append({"key": key, "receipt": path})

    def add_ticket(self, ticket: Ticket) -> None:
        self._index_ticket(ticket)
        self._append({"key": ticket.id, "ticket": ticket})

    def _index_ticket(self, ticket: Ticket) -> None:
        self.tickets[ticket.id] = ticket
        if not ticket.closed:
            for key in ticket.keys:  # The open batch is trying these requests again.
                self._failures.pop(key, None)

    def _append(self, entry: dict[str, object]) -> int:
        """Append a line and return its offset. A buffered line gets the offset it will have."""
        line = msgspec.json.encode(entry) + b"\n"
        if self._file:
            self._write(self._file, line)
            return self._size - len(line)
        if self._buffer is None:
            self._buffer = self._files.enter_context(SpooledTemporaryFile(_HELD_IN_MEMORY))  # noqa: SIM115
        offset = self._next_offset + self._buffer.seek(0, os.SEEK_END)
        self._buffer.write(line)
        return offset

    @property
    def _next_offset(self) -> int:
        """Where the next line will start, after the newline that must end a partial line."""
        return self._size + 1 if self._has_partial_line else self._size

    def _flush_buffer(self, file: FileIO) -> None:
        if self._buffer:
            self._buffer.seek(0)
            while lines := self._buffer.read(_HELD_IN_MEMORY // 16):
                self._write(file, lines)
            self._buffer.close()
            self._buffer = None

    def _write(self, file: FileIO, line: bytes) -> None:
        if self._has_partial_line:
            line = b"\n" + line
        self._has_partial_line = True
        while line:
            written = file.write(line)
            self._size, line = self._size + written, line[written:]
        self._has_partial_line = False

    @cached_property
    def _reader(self) -> IO[bytes]:
        return self._files.enter_context(self._path.open("rb"))

    def _line_at(self, offset: int) -> _Line:
        return _decode_line(self._text_at(offset))

    def _text_at(self, offset: int) -> bytes:
        if self._buffer and offset >= self._next_offset:
            file, offset = self._buffer, offset - self._next_offset
        else:
            file = self._reader
        file.seek(offset)
        return file.readline()

    def _read(self) -> None:
        with self._path.open("rb") as file:
            for text in file:
                offset, self._size = self._size, self._size + len(text)
                self._has_partial_line = not text.endswith(b"\n")
                try:
                    line = _decode_line(text)
                except (msgspec.DecodeError, UnicodeDecodeError):
                    continue  # A crash cut this line short, so its sample is still unanswered.
                if line.reply:
                    self._index_reply(line.key, line.reply, offset)
                elif line.failure:
                    self._index_failure(line.key, line.failure)
                elif line.ticket:
                    self._index_ticket(line.ticket)
                elif line.receipt is not None:
                    self.receipts[line.key] = line.receipt


def _describe_photo(photo: EncodedPhoto) -> dict[str, object]:
    return {
        "sha256": hashlib.sha256(photo.data).hexdigest(),
        "media_type": photo.media_type,
        "width": photo.width,
        "height": photo.height,
        "bytes": len(photo.data),
    }
