"""The frozen, serialisable types that every other package uses. No I/O happens here."""

from .answers import (
    ABSTAINED,
    INVALID,
    OUT_OF_TURNS,
    Answer,
    Dialogue,
    Field,
    Record,
    Scored,
    Status,
    Turns,
)
from .digests import canonical_json, digest, digest_of_list, request_keys
from .errors import (
    InputError,
    missing_extra,
    refusing_non_unicode,
    require_known,
    unknown_name,
    validated,
)
from .exchange import (
    TOOL_FAILED,
    UNASKED,
    Failure,
    FailureKind,
    Message,
    Outcome,
    Params,
    Reply,
    Request,
    StatedRateLimit,
    Stop,
    Ticket,
    ToolCall,
    ToolSpec,
    Usage,
    total_usage,
)
from .images import Edit, EncodedPhoto, ImageRecipe, PhotoRef, PhotoSource
from .messages import (
    Notes,
    Warn,
    counted,
    dollars,
    ignoring_input_warnings,
    in_a_list,
    log,
    some_of,
    warn_of_input,
)
from .paths import user_path
from .rate_limit_headers import requested_wait, stated_rate_limits
from .samples import (
    CANDIDATE,
    CLASS_SCORES,
    CLASS_SET,
    ONE_CLASS,
    TRAIN,
    UNLISTED,
    Categories,
    Category,
    Example,
    Inputs,
    Sample,
    sorted_class_ids,
)
from .stop_reasons import ending_of, is_complete_reply, stop_of
from .text import (
    Words,
    clean_text,
    is_secret_name,
    keep_key_secret,
    keep_secret,
    public_url,
    without_keys,
    without_secrets,
    words,
)
from .threads import INTERRUPTED_TWICE, in_daemon_thread, on_background_loop
