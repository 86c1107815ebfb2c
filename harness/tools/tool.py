"""A tool that the harness runs for a model, and how to make one from a Python function."""

import inspect
import re
from collections.abc import Callable
from typing import Any, NamedTuple, get_type_hints

import msgspec

from ..core import (
    TOOL_FAILED,
    InputError,
    Reply,
    ToolSpec,
    clean_text,
    on_background_loop,
    without_secrets,
)

_BAD_CALL = "bad call"
LONGEST_RESULT = 20_000


class Tool(NamedTuple):
    """A function that a model may call, with the description that the model is given."""

    spec: ToolSpec
    version: str
    """Changes whenever the same arguments could give another result."""
    function: Callable[..., Any]
    arguments: type[msgspec.Struct]

    def run(self, arguments_json: str) -> Reply:
        """Call the function with the JSON arguments that a model wrote.

        An error is returned as a result too, so that the model can correct its call.
        """
        try:
            arguments = msgspec.json.decode(arguments_json, type=self.arguments, strict=False)
        except msgspec.DecodeError as error:
            return bad_call(f"The arguments are not right: {error}.")
        try:
            result = self.function(**msgspec.structs.asdict(arguments))
            if inspect.iscoroutine(result):
                result = on_background_loop(result).result()
            text = result if isinstance(result, str) else _as_json(result)
        except (Exception, SystemExit) as error:  # noqa: BLE001 (the user's code runs here)
            return bad_call(f"{self.spec.name} failed: {error!r}", TOOL_FAILED)
        if len(text) > LONGEST_RESULT:
            text = f"{text[:LONGEST_RESULT]}\n[cut off at {LONGEST_RESULT:,} characters]"
        return Reply(without_secrets(clean_text(text)) or "(nothing)")


def _as_json(result: object) -> str:
    def plain(value: Any) -> Any:
        if hasattr(value, "to_dict"):  # A pandas row or table.
            return value.to_dict()
        if hasattr(value, "tolist"):  # A NumPy number or array.
            return value.tolist()
        raise TypeError(f"a tool must return text or JSON values, not {type(value).__name__}")

    return msgspec.json.encode(result, enc_hook=plain).decode()


def bad_call(problem: str, kind: str = _BAD_CALL) -> Reply:
    """A tool result that tells the model what went wrong. No other result has a `native_stop`."""
    return Reply(f"Error: {without_secrets(clean_text(problem))[:2000]}", native_stop=kind)


def tool_from_function(function: Callable[..., Any], name: str, version: str) -> Tool:
    """Make a Tool from a function's docstring and signature. An untyped argument is a string."""
    from docstring_parser import parse

    where, doc = f"--tool {name}", parse(inspect.getdoc(function) or "")
    if not re.fullmatch(r"[a-zA-Z_]\w{0,63}", name, re.ASCII):
        raise InputError(f"{where}: name it with up to 64 plain letters, digits and underscores.")
    if not (description := (doc.description or "").strip()):
        raise InputError(f"{where}: give it a docstring, which tells the model what it is for.")
    try:
        hints = get_type_hints(function) if inspect.isfunction(function) else {}
        fields = [
            (p.name, hints.get(p.name, str), *([] if p.default is p.empty else [p.default]))
            for p in inspect.signature(function).parameters.values()
            if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        ]
        arguments = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)  # type: ignore[arg-type]
        definitions = msgspec.json.schema(arguments)["$defs"]
    except (TypeError, NameError, ValueError) as error:
        raise InputError(f"{where}: its arguments must be JSON types ({error}).") from None
    schema = {key: value for key, value in definitions.pop("Arguments").items() if key != "title"}
    for param in doc.params:
        if param.arg_name in schema["properties"] and param.description:
            schema["properties"][param.arg_name]["description"] = param.description
    spec = ToolSpec(name, description, schema | ({"$defs": definitions} if definitions else {}))
    return Tool(spec, version, function, arguments)
