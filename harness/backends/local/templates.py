"""Read from an open model's chat template whether and when the model thinks."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..pricing.model_facts import ModelFacts
from .weights import model_file

_SWITCH = "enable_thinking"
_QUESTION = [{"role": "user", "content": [{"type": "text", "text": "What is it?"}]}]


def facts_from_template(
    model: str, revision: str, variables: Mapping[str, Any], template: str | None = None
) -> ModelFacts:
    """Whether the model's thinking can be switched, and whether it thinks by default."""
    template = template or _template_of(model, revision)
    if _SWITCH not in template and "<think>" not in template:
        return ModelFacts(thinking=frozenset(), efforts=())
    by_default = _render(template, variables)
    if _SWITCH not in template:
        thinks = by_default.rstrip().endswith("<think>")
        return ModelFacts(reasons=thinks, thinking=frozenset({"on"} if thinks else ()))
    thinks = by_default != _render(template, {**variables, _SWITCH: False})
    return ModelFacts(reasons=thinks, thinking=frozenset({"off", "on"}))


def _template_of(model: str, revision: str) -> str:
    if file := model_file(model, "chat_template.jinja", revision):
        return file.read_text(encoding="utf-8")
    for name in ("chat_template.json", "tokenizer_config.json"):
        if file := model_file(model, name, revision):
            with suppress(ValueError):  # Loading the model reports a damaged file.
                found = json.loads(file.read_text(encoding="utf-8")).get("chat_template")
                if isinstance(found, str):
                    return found
    return ""


def _render(template: str, variables: Mapping[str, Any]) -> str:
    from jinja2 import TemplateError
    from transformers.utils.chat_template_utils import render_jinja_template

    try:
        [text], _ = render_jinja_template(
            [_QUESTION], chat_template=template, add_generation_prompt=True, **variables
        )
    except (TemplateError, TypeError):
        return ""  # The processor reports a faulty template.
    return str(text)
