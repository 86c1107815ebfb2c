"""docs/python.md, from the public signatures and docstrings."""

import inspect
import re
import typing

import harness
from harness.settings import FLAGS, HELP, TYPES, field_docs

from .markdown import table

OPENING = """\
# Python reference

Everything that `import harness` offers. The [tutorial](tutorial.md) shows it in use, and
[Commands](commands.md) says which function is behind each command. Wrong input raises
[`InputError`](#inputerror) before anything is sent, and warnings go to the logger `harness`. The
functions also work inside a notebook's event loop. `harness.__version__` is the version.
`make reference` writes this page from the docstrings.
"""


def reference():
    public = [getattr(harness, name) for name in sorted(harness.__all__, key=str.lower)]
    functions = [one for one in public if inspect.isfunction(one)]
    documents = {}
    for one in public:
        collect_documents(one.__annotations__.values(), documents)
    settings = [
        [f"`{name}`", code(TYPES[name]), f"`{flag.default!r}`", HELP[name]]
        for name, flag in FLAGS.items()
    ]
    return "\n".join(
        [
            OPENING,
            "## Functions\n",
            *map(function_entry, functions),
            "## Settings\n\nA function with `**settings` takes these as keywords.\n",
            table(["Setting", "Type", "Default", "Meaning"], settings),
            "## Classes\n",
            *(class_entry(one) for one in public if one not in functions),
            "## Documents\n\nThese are plain dictionaries, and what `--json` prints.\n",
            *(class_entry(documents[name]) for name in sorted(documents)),
        ]
    )


def collect_documents(hints, found):
    for hint in hints:
        if typing.is_typeddict(hint) and hint.__name__ not in (*found, "Settings"):
            found[hint.__name__] = hint
            collect_documents(hint.__annotations__.values(), found)
        collect_documents(typing.get_args(hint), found)


def function_entry(function):
    signature, listed = inspect.signature(function), []
    takes_settings = "settings" in function.__annotations__
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and not any(x[0] == "*" for x in listed):
            listed.append("*")
        if not (takes_settings and name in FLAGS):
            listed.append(short(str(parameter)))
    if takes_settings:
        listed = [*(listed[:-1] if listed[-1] == "*" else listed), "**settings"]
    lines = "".join(f"\n    {one}," for one in listed) + ("\n" if listed else "")
    returns = short(inspect.formatannotation(signature.return_annotation))
    meaning = inspect.getdoc(function).partition("\n\nSettings:")[0]
    name = function.__name__
    return f"### `{name}`\n\n```text\nharness.{name}({lines}) -> {returns}\n```\n\n{meaning}\n"


def class_entry(kind):
    entry, meanings = f"### `{kind.__name__}`\n\n{inspect.getdoc(kind)}\n", field_docs(kind)
    rows = [[f"`{name}`", code(hint)] for name, hint in kind.__annotations__.items()]
    if meanings:
        rows = [[*row, meanings.get(row[0].strip("`"), "")] for row in rows]
    if rows:
        entry += "\n" + table(["Field", "Type", "Meaning"][: len(rows[0])], rows)
    for name, method in vars(kind).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            entry += f"\n`{name}()`: {inspect.getdoc(method)}\n"
    return entry


def short(text):
    """A type without the modules that its parts come from."""
    text = re.sub(r"\b(?:harness|pathlib|collections|typing|datetime|os)[\w.]*\.(?=\w)", "", text)
    return text.replace("'pandas.DataFrame'", "pandas.DataFrame")


def code(hint):
    return f"`{short(inspect.formatannotation(hint))}`"
