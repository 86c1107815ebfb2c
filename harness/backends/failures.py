"""Classify providers' errors as transient (retry), rejected (fail one sample) or fatal (stop)."""

import json
import re
from collections.abc import Mapping
from typing import Any

from ..core import (
    Failure,
    FailureKind,
    clean_text,
    requested_wait,
    stated_rate_limits,
    without_secrets,
)

_MAX_MESSAGE_CHARS = 400
_TIMED_OUT = Failure(
    "transient", "No reply came in time. Raise --timeout.", maybe_billed=True, cause="timeout"
)

_OUT_OF_MONEY = re.compile(
    r"insufficient_quota|credit_balance_exhausted|billing_not_active|billing_hard_limit"
    r"|spend_limit_(?:exceeded|reached)|credit balance|(?:api )?usage limits?\b.*regain"
    r"|specified (?:workspace )?api usage limit|spend(?:ing)? limit|available credits"
    r"|OpenAIException - You exceeded your current quota"  # All that LiteLLM's proxy passes on.
    r"|perday|limit: 0(?!\.?\d)|\"quotaValue\": ?\"0\"",
    re.IGNORECASE,
)
_POLICY_BLOCK = re.compile(
    r"safety_check_type|(?:bio|cyber|content)_?policy|\bcontent_filter\b|responsibleaipolicy"
    r"|content (?:management|filtering) policy|(?:failed|by) moderation|moderation_blocked"
    r"|was flagged|prohibited_content|invalid_prompt",
    re.IGNORECASE,
)
_ACCOUNT_BLOCK = re.compile(r"on_hold|deactivated|access_terminated|suspended", re.IGNORECASE)
_NAMES_A_FIELD = re.compile(r"(?:unrecognized|unknown|unsupported).(?:request arg|param)", re.I)
_TOO_MANY_TOKENS_403 = re.compile(r"context.length|tokens.*must be", re.IGNORECASE)
_EXCEEDS_RATE_LIMIT_ALONE = re.compile(r"request too large for", re.IGNORECASE)
_FULL_QUEUE = re.compile(r"token_limit_exceeded|enqueued.token", re.IGNORECASE)
_BAD_SETUP = re.compile(
    r"unsupported_(?:parameter|value)|unknown_parameter|unsupported ?param|model_not_found"
    r"|extra inputs are not permitted|unrecognized request argument|unexpected fields?"
    r"|api.key|invalid model"
    r"|(?:does not|doesn't) support (?:images|image input|vision|param)"
    r"|only supported by certain models"
    r"|not a multimodal model|\"param\": ?\"(?:model|max_\w*tokens|temperature|reasoning[\w.]*)\""
    r"|\b(?:max_tokens|temperature|effort): ",
    re.IGNORECASE,
)


class CallError(Exception):
    """A Failure raised as an exception, with the HTTP status if there was a response."""

    def __init__(self, failure: Failure, status: int | None = None) -> None:
        super().__init__(failure.message)
        self.failure, self.status = failure, status


def http_failure(status: int, headers: Mapping[str, str], body: str) -> Failure:
    """Classify an HTTP error response, and add advice to its message."""
    if status in (400, 403, 422, 451) and is_policy_block(body):
        return Failure(
            "rejected", clean_message(f"HTTP {status}: {_message_in(body)}"), blocked=True
        )
    wait = requested_wait(headers, body)
    kind, advice = _diagnose(status, body, names_wait=wait is not None)
    if advice != _TOP_UP and (override := headers.get("x-should-retry")):
        if override == "true":
            kind = "transient"
        elif kind == "transient":
            kind = "rejected"
    message = clean_message(f"HTTP {status}: {_message_in(body)}")
    is_rate_limit = status == 429 and kind == "transient"
    is_timeout = status in (408, 504, 524)
    return Failure(
        kind,
        f"{message.rstrip('.')}. {advice}" if advice else message,
        retry_after=wait,
        throttled=is_rate_limit or status == 529,
        maybe_billed=is_timeout,
        cause="rate limit" if is_rate_limit else "timeout" if is_timeout else None,
        queue_limit=queue_limit_in(body),
        rate_limits=stated_rate_limits(headers),
        status=status,
    )


def queue_limit_in(error: str) -> int | None:
    """The account's limit on queued batch tokens, if this error says that the queue is full.

    Returns 0 if the error does not state the limit, and None for any other error.
    """
    if not _FULL_QUEUE.search(error):
        return None
    size = re.search(r"Limit: (\d[\d,]{0,15})", error)
    return int(size[1].replace(",", "")) if size else 0


def no_answer(what: str, body: object = "") -> Failure:
    """The Failure for a successful response with no answer, such as a proxy's HTML page."""
    text = body if isinstance(body, str) else json.dumps(body, default=str)
    message = clean_message(f"{what}: {_message_in(text)}" if text else what)
    if _OUT_OF_MONEY.search(text):
        return Failure("fatal", f"{message.rstrip('.')}. {_TOP_UP}")
    if is_policy_block(json.dumps(body.get("error")) if isinstance(body, dict) else ""):
        return Failure("rejected", message, blocked=True)
    # A web page or an error may come from a proxy, but any other JSON comes from the model.
    is_from_model = body.get("error") is None if isinstance(body, dict) else text.startswith("{")
    return Failure(
        "transient", message, maybe_billed=True, cause="no answer" if is_from_model else None
    )


def is_policy_block(error: str) -> bool:
    """Whether a provider's error says that its policy forbids this request's content.

    A block is cached as a refusal, so a proxy's error page or an account problem must not count.
    """
    if "<html" in error.lower():
        return False
    other_causes = (_ACCOUNT_BLOCK, _OUT_OF_MONEY, _NAMES_A_FIELD)
    return bool(_POLICY_BLOCK.search(error)) and not any(c.search(error) for c in other_causes)


def connection_failure(error: BaseException) -> Failure:
    """The Failure for a timeout or a network error."""
    cause = error.__cause__ or error
    if isinstance(error, TimeoutError) or type(cause).__name__ == "ReadTimeout":
        return _TIMED_OUT
    name = type(cause).__name__
    never_connected = name in ("ConnectError", "ConnectTimeout", "PoolTimeout")
    return Failure("transient", clean_message(f"{name}: {cause}"), maybe_billed=not never_connected)


def clean_message(message: str) -> str:
    """An error message on one line, shortened and with secrets masked."""
    return " ".join(without_secrets(clean_text(message)).split())[:_MAX_MESSAGE_CHARS].rstrip(":")


_TOP_UP = "The account is out of credit or over its spending limit; add credit or raise the limit."
CHECK_THE_NAME = "Check the model's name, that it is not retired, and the base URL."


def _diagnose(status: int, body: str, *, names_wait: bool) -> tuple[FailureKind, str]:
    """The kind of an HTTP error, and advice for the user.

    `names_wait` is true if the response says when to retry.
    """
    if status == 402 and names_wait:
        return "transient", ""
    if status == 402 or (status in (400, 403, 429) and _OUT_OF_MONEY.search(body)):
        return "fatal", _TOP_UP
    if status == 429 and _EXCEEDS_RATE_LIMIT_ALONE.search(body):
        return "rejected", "No wait makes room for it. Lower --max-tokens or --resolution."
    if status in (408, 409, 429) or status >= 500:
        return "transient", ""
    if status == 403 and _TOO_MANY_TOKENS_403.search(body):
        return "rejected", ""
    if _ACCOUNT_BLOCK.search(body):
        return "fatal", "The provider has stopped this account. Ask its support."
    if status in (401, 403):
        return "fatal", "Check the API key, and that it may use this model."
    if status in (404, 405, 410) or status < 400:
        return "fatal", CHECK_THE_NAME
    if _BAD_SETUP.search(body):
        return "fatal", "Check the key, the model and the flags that this message names."
    return "rejected", ""


def _message_in(body: str) -> str:
    """The message in a JSON error body, or else the whole body."""
    try:
        found: Any = json.loads(body)
    except (ValueError, RecursionError):
        return body
    error = found.get("error", found) if isinstance(found, dict) else found
    return str(error.get("message") or body) if isinstance(error, dict) else str(error)
