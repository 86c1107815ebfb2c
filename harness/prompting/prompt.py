"""A prompt file: optional TOML between +++ lines, then the template of the user's message."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from copy import copy
from functools import lru_cache, partial
from typing import Annotated, Any, NamedTuple

import jinja2
import jinja2.meta
import msgspec
from jinja2.environment import TemplateModule
from jinja2.sandbox import ImmutableSandboxedEnvironment
from msgspec import Meta, Struct

from ..core import InputError, Inputs, Message, digest, unknown_name, validated
from ..taxa.ranks import RANKS

_FRONT_MATTER = re.compile(r"\s*\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*\n", re.DOTALL | re.MULTILINE)
_RECENT_TEXTS = 4096
_JINJA = ImmutableSandboxedEnvironment(
    undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


class Rewrite(Struct, frozen=True, forbid_unknown_fields=True):
    """An instruction that takes the place of the text with which each question begins."""

    new: str
    old: str = ""
    """A question that does not begin with this, such as a paraphrase, is kept whole."""


class _FrontMatter(Struct, forbid_unknown_fields=True):
    description: str = ""
    answer: str | None = None
    """The answer format that the prompt asks for. A task with another format refuses the prompt."""
    widens: str | None = None
    """For a built-in prompt: the narrower prompt that this one replaces when a run needs more."""
    factors: dict[str, Annotated[list[str], Meta(min_length=1)]] = {}
    example: dict[str, Any] = {}
    """Placeholder values for a sample's fields, to show the prompt without any data."""
    criteria: dict[Annotated[str, Meta(pattern="^[a-z][a-z_]*$")], str] = {}
    """For a rubric: the questions that a judge answers with yes or no."""
    rewrite: Rewrite | None = None
    tuned_on: dict[str, str | int] = {}
    """For a prompt that `optimize` wrote: hashes of the data that it was chosen on."""


class _Rendered(NamedTuple):
    module: TemplateModule
    text: str
    system: tuple[Message, ...]


class Prompt:
    """A template with its declared factors, which renders the messages for a sample."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text
        self._where = f"prompt {name}"
        front = _FRONT_MATTER.match(text)
        if not front and text.lstrip().startswith("+++"):
            raise InputError(f"{self._where}: the front matter has no closing +++ line. Add one.")
        skipped = front[0] if front else ""
        try:
            given = _parsed_toml(front[1]) if front else {}
            declared = validated(given, _FrontMatter, self._where)
            self._template, self._variables, self._macros = _compiled(text[len(skipped) :])
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{self._where}: correct the front matter: {error}.") from None
        except jinja2.TemplateSyntaxError as error:
            line = error.lineno + skipped.count("\n")
            raise InputError(f"{self._where}: correct line {line}: {error.message}") from None
        self.description, self.factors = declared.description, declared.factors
        self.answer, self.widens = declared.answer, declared.widens
        self.example, self.criteria = declared.example, declared.criteria
        self.rewrite, self.tuned_on = declared.rewrite, declared.tuned_on
        self.front_matter, self.template_text = given, text[len(skipped) :]
        self._recent: dict[bytes, _Rendered] = {}
        self._classes: Sequence[str] = ()
        self._ranks: Sequence[str] = RANKS

    def for_task(self, classes: Sequence[str], ranks: Sequence[str]) -> "Prompt":
        """The same prompt, with a task's class names and ranks as variables."""
        prompt = copy(self)
        prompt._classes, prompt._ranks, prompt._recent = classes, ranks, {}
        return prompt

    def offers(self, levels: Mapping[str, str]) -> bool:
        """Whether the prompt declares all of these levels."""
        return all(level in self.factors.get(factor, ()) for factor, level in levels.items())

    def defines(self, macro: str) -> bool:
        return macro in self._macros

    def uses(self, variable: str) -> bool:
        """Whether the template reads this variable without defining the variable itself."""
        return variable in self._variables

    def levels(self, chosen: Mapping[str, str], where: str) -> dict[str, str]:
        """A level for every factor: the chosen one, or else the first declared."""
        for factor, level in chosen.items():
            if factor not in self.factors:
                raise unknown_name(where, "factor", factor, self.factors)
            if level not in self.factors[factor]:
                raise unknown_name(where, f"{factor} level", level, self.factors[factor])
        return {factor: chosen.get(factor, levels[0]) for factor, levels in self.factors.items()}

    def render(self, levels: Mapping[str, str], inputs: Inputs) -> tuple[Message, ...]:
        """The messages for a sample: any system message, any examples, and then the question.

        Photos come before the text. `{% set system %}` in the template adds the system message.
        """
        rendered, text, system = self._rendered(levels, inputs)
        if not (user := inputs.text or text):
            raise InputError(f"{self._where} renders no text. Write the question in it.")
        question = Message("user", (*inputs.images, user))
        preamble = list(system)
        for example in inputs.examples:
            if not hasattr(rendered, "answer"):
                raise InputError(f"{self._where} has examples. Define the macro answer(labels).")
            shown = Inputs(example.images, inputs.fields | example.fields, text=inputs.text)
            preamble.append(self.render(levels, shown)[-1])
            preamble.append(Message("assistant", (rendered.answer(example.labels).strip(),)))
        return (*preamble, question)

    def query(self, levels: Mapping[str, str], inputs: Inputs) -> str:
        """The text for an encoder: `{% set query %}`, or else the whole template."""
        rendered = self._rendered(levels, inputs).module
        return inputs.text or str(getattr(rendered, "query", rendered)).strip()

    def _rendered(self, levels: Mapping[str, str], inputs: Inputs) -> _Rendered:
        """Render the template. The result is cached, since most samples have the same text."""
        if (key := msgspec.json.encode((inputs.fields, levels))) not in self._recent:
            if len(self._recent) == _RECENT_TEXTS:
                self._recent.clear()
            module = self._module({**inputs.fields, **levels}, inputs.fields.get("shuffle"))
            system = str(getattr(module, "system", "")).strip()
            preamble = (Message("system", (system,)),) if system else ()
            self._recent[key] = _Rendered(module, self._rewritten(str(module).strip()), preamble)
        return self._recent[key]

    def _rewritten(self, text: str) -> str:
        """Put any new instruction in. It is plain text, and never a template."""
        if not self.rewrite:
            return text
        return f"{self.rewrite.new}\n\n{text.removeprefix(self.rewrite.old).lstrip()}"

    def _module(self, variables: dict[str, Any], seed: int | None) -> TemplateModule:
        helpers = {"paraphrase": 0, "criteria": self.criteria, "classes": self._classes}
        helpers |= {"ranks": self._ranks, "ordered": partial(ordered, seed)}
        try:
            return self._template.make_module(_JINJA.globals | helpers | variables, shared=True)
        except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
            raise InputError(
                f"{self._where} cannot be rendered: {error}. Declare its factors in the front "
                f"matter; it can use: {', '.join(variables) or 'no variables'}."
            ) from None


def ordered(seed: int | None, options: Sequence[Any]) -> list[Any]:
    """Keep the options' order or, with a seed, shuffle them into a different order."""
    if seed is None or len(options) < 2:
        return list(options)
    places = sorted(range(len(options)), key=lambda place: digest([seed, place]))
    if places == sorted(places):
        places.reverse()
    return [options[place] for place in places]


@lru_cache(maxsize=64)
def _parsed_toml(front_matter: str) -> Mapping[str, Any]:
    return tomllib.loads(front_matter)


@lru_cache(maxsize=64)
def _compiled(source: str) -> tuple[jinja2.Template, set[str], set[str]]:
    """Compile a template, and return it with the names of its free variables and of its macros."""
    parsed = _JINJA.parse(source)
    macros = {macro.name for macro in parsed.find_all(jinja2.nodes.Macro)}
    variables = jinja2.meta.find_undeclared_variables(parsed)
    return _JINJA.from_string(parsed), variables, macros
