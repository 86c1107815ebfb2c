"""Find tool calls that a server left in a reply's text, for lack of the right tool parser."""

import re
from collections.abc import Iterable

from .unwrapping import without_thoughts

UNPARSED_CALL = "unparsed tool call"
"""The `Answer.rule` of a reply that ends in a tool call which the server did not parse."""

_FLAGS = re.VERBOSE | re.DOTALL | re.MULTILINE
_ANY_CALL = re.compile(
    r"""
    # Every form below must start in one of these ways. Testing that first makes a scan faster.
    (?=[<`\["✿]|^|to=)(?:
    # Between tags. Without its closing tag, a call runs to the end of the reply.
      <\|?(?P<tag>(?:\w{1,12}:)?(?:tool_calls?|tool_use|function_calls?|toolcall))\|?>(?!\s*</)
        .*?(?:</(?P=tag)>|<(?P=tag)\|>|\Z)
    | <(?P<element>function|invoke)[= ].*?(?:</(?P=element)>|\Z)
    | ```tool_(?:code|call).*?(?:```|\Z)
    # After a control token.
    | (?:\[TOOL_CALLS\]|<\|(?:python_tag|python_start|action_start|START_ACTION)\|>|✿FUNCTION✿
        |<[|｜]tool[_▁]calls?[_▁](?:section_)?(?:begin|start)|<start_function_call>
        |\bto=functions\.|^functools\[).*
    # As JSON, with the function's name beside its arguments.
    | "(?:name|tool|tool_name|function|action|recipient_name)"\s*:\s*"[\w.-]{1,64}"\s*,
        (?:\s*"id"\s*:\s*"[^"]{0,80}"\s*,)?\s*"(?:arguments|parameters|args|(?:\w+_)?input)"\s*:.*
    | "(?:arguments|parameters)"\s*:\s*\{[^{}]{0,2000}\}\s*,\s*"name"\s*:.*
    | ^Action:[ ]*\w+\nAction[ ]Input:.*
    # As a list of Python calls, on a line of its own.
    | ^[ `]{0,8}\[[a-z_][\w.]{0,63}\(\s*(?:\w+\s*=|["'{])[^)]{0,2000}\)[^\n]*
    )""",
    _FLAGS,
)
_SIGNS_OF_A_CALL = ("<", "`", "[", '"', "✿", "to=", "Action:")
"""A quick test: text with none of these holds no call."""
_CALL_OF_A_TOOL = r"""
      \b(?:{names})[(\[][^)\]]{{0,2000}}[)\]][^\n]*
    | <({names})\b.*?(?:</\1>|\Z)
    | \b(?:{names})["':\s]*\{{.*
    | \b(?:name|tool|action|function|call)\w*["']?\s*[:=]\s*["']?(?:functions\.)?(?:{names})\b.*
"""


def after_tool_calls(reply: str) -> str | None:
    """The text after the last tool call in a reply, or None if it holds no call.

    What comes before a call is not the answer, since the model was waiting for the result.
    """
    if not any(map(reply.__contains__, _SIGNS_OF_A_CALL)) or not _ANY_CALL.search(reply):
        return None
    text = without_thoughts(reply)
    ends = [call.end() for call in _ANY_CALL.finditer(text)]
    return text[ends[-1] :] if ends else None


def with_calls_tagged(reply: str, tools: Iterable[str]) -> str:
    """Put tags around the calls of these tools, in whatever form, for `after_tool_calls`."""
    names = "|".join(tool.replace("_", "_?") for tool in tools)
    call = re.compile(_CALL_OF_A_TOOL.format(names=names), _FLAGS | re.IGNORECASE)
    text = without_thoughts(reply)
    if after_tool_calls(reply) is not None or not call.search(text):
        return reply
    return call.sub(r"<tool_call>\g<0></tool_call>", text)
