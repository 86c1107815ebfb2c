"""Find tool calls that a server left in a reply's text, for lack of the right tool parser."""

import re

from .unwrapping import without_thoughts

UNPARSED_CALL = "unparsed tool call"
"""The rule of an Answer whose reply ends in such a call."""

_CALL = re.compile(
    r"""
    # Between tags. Without its closing tag, a call runs to the end of the reply.
      <\|?(?P<tag>(?:\w{1,12}:)?(?:tool_calls?|tool_use|function_calls?|toolcall))\|?>
        .*?(?:</(?P=tag)>|<(?P=tag)\|>|\Z)
    | <function[= ].*?(?:</function>|\Z)
    | ```tool_(?:code|call).*?(?:```|\Z)
    # After a control token.
    | (?:\[TOOL_CALLS\]|<\|(?:python_tag|python_start|action_start|START_ACTION)\|>
        |<[|｜]tool[_▁]calls?[_▁](?:section_)?(?:begin|start)|\bto=functions\.|^functools\[).*
    # As JSON, with the function's name beside its arguments.
    | "(?:name|tool|tool_name|function)"\s*:\s*"[\w.-]{1,64}"\s*,
        \s*"(?:arguments|parameters|args|input)"\s*:.*
    | "(?:arguments|parameters)"\s*:\s*\{[^{}]{0,2000}\}\s*,\s*"name"\s*:.*
    | ^Action:[ ]*\w+\nAction[ ]Input:.*
    # As Python, on a line of its own.
    | ^[ \[`]{0,8}(?:print\()?[a-z_][\w.]{0,63}\(\s*(?:\w+\s*=|["'{])[^)]{0,2000}\)[^\n]*
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def after_tool_calls(reply: str) -> str | None:
    """The text after the last tool call in a reply, or None if it holds no call.

    What comes before a call is not the answer, since the model was waiting for the result.
    """
    if not _CALL.search(reply):
        return None
    text = without_thoughts(reply)
    ends = [call.end() for call in _CALL.finditer(text)]
    return text[ends[-1] :] if ends else None
