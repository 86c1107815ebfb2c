"""The frozen, serialisable types that every other package speaks in. No I/O happens here."""

from .answers import Answer, Field, Status
from .digests import canonical_json, digest, digest_of_list, request_keys
from .errors import InputError, missing_extra, unknown_name, validated
from .exchange import (
    UNASKED,
    Failure,
    FailureKind,
    Message,
    Outcome,
    Params,
    Reply,
    Request,
    Stop,
    Strategy,
    Ticket,
    Turns,
    Usage,
)
from .images import Edit, Image, ImageRecipe, Photo, PhotoSource
from .records import Record, Scored
from .samples import TRAIN, UNLISTED, Categories, Category, Example, Inputs, Sample, in_order
from .secrets import public_url, without_secrets
from .text import Warn, Words, clean_text, counted, some_of, words

__all__ = [
    "TRAIN",
    "UNASKED",
    "UNLISTED",
    "Answer",
    "Categories",
    "Category",
    "Edit",
    "Example",
    "Failure",
    "FailureKind",
    "Field",
    "Image",
    "ImageRecipe",
    "InputError",
    "Inputs",
    "Message",
    "Outcome",
    "Params",
    "Photo",
    "PhotoSource",
    "Record",
    "Reply",
    "Request",
    "Sample",
    "Scored",
    "Status",
    "Stop",
    "Strategy",
    "Ticket",
    "Turns",
    "Usage",
    "Warn",
    "Words",
    "canonical_json",
    "clean_text",
    "counted",
    "digest",
    "digest_of_list",
    "in_order",
    "missing_extra",
    "public_url",
    "request_keys",
    "some_of",
    "unknown_name",
    "validated",
    "without_secrets",
    "words",
]
