"""What the providers accept and bill, written from their documentation and not from the harness."""

import base64
import io
import json
import math
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from PIL import Image

from . import provider_tools as tools

_GPT = r"gpt-(4o|4o-mini|4\.1|4\.1-mini|5\.2|5\.4-mini|5\.5-pro|5\.6-sol|6-luna|99)"
_CLAUDE = r"claude-(haiku-4-5|sonnet-4-6|opus-4-8|opus-5-5|(sonnet|opus)-(5-6|9))"
_GEMINI = r"gemini-(3-flash-preview|2\.5-flash|flash-latest)"
MODELS = {
    "openai": rf"{_GPT}$",
    "anthropic": rf"{_CLAUDE}$",
    "gemini": rf"{_GEMINI}$",
    "xai": r"grok-4$",
    "vllm": r"(HuggingFaceTB/SmolVLM-256M-Instruct|Qwen/Qwen3.*|google/gemma-4.*)$",
    "azure": rf"({_GPT}|my-deployment)$",
    "openrouter": rf"(openai/{_GPT}|anthropic/claude-sonnet-4\.6|qwen/qwen3-vl-8b-thinking)$",
    "ollama": r"qwen3-vl:8b$",
    "bedrock": rf"(us\.anthropic\.{_CLAUDE}(-\d{{8}}-v1:0)?|arn:aws:bedrock:.*)$",
    "vertex": rf"({_CLAUDE}|{_GEMINI})$",
}
_LOGPROBS, _CAPS = "logprobs top_logprobs", "max_tokens max_completion_tokens"
FORMATS = {"xai": ("JPEG", "PNG")}
MOST_BASE64 = {"anthropic": 10_000_000, "gemini": 20_000_000, "xai": 20 * 2**20}
MOST_BASE64["bedrock"] = 5_000_000


class RejectedError(Exception):
    def __init__(self, status, message, **details):
        self.status, self.error = status, {"message": message, **details}


@dataclass
class Asked:
    """One request, in a shape that is the same for every provider."""

    provider: str
    model: str
    body: dict
    system: str
    texts: list
    photos: list
    max_tokens: int | None
    marked: tuple = ()
    """Each opening that is marked to be cached, as JSON, with its tokens."""
    tools: list = ()
    results: list = ()
    """The names of the tools on offer, and the text of each call's result so far."""

    @property
    def text(self):
        return "\n".join(self.texts)

    @property
    def image(self):
        return Image.open(io.BytesIO(self.photos[0]))

    @cached_property
    def input_tokens(self):
        sizes = [size_of(photo) for photo in self.photos]
        words = _words_in(self.system + self.text)
        is_original = '"detail": "original"' in json.dumps(self.body)
        return 8 + words + sum(image_tokens(self.model, *size, is_original) for size in sizes)


@lru_cache(maxsize=256)
def _words_in(text):
    return len(re.findall(r"\w+|[^\w\s]", text))


@lru_cache(maxsize=256)
def size_of(photo):
    return Image.open(io.BytesIO(photo)).size


@lru_cache(maxsize=256)
def _format_of(photo):
    """Decode the whole photo, so that a damaged one raises OSError, and return its format."""
    image = Image.open(io.BytesIO(photo))
    image.load()
    return image.format


def image_tokens(model, width, height, is_original=False):
    model = re.sub(r".*(?=gpt-|claude-)", "", model)
    model = model.replace(".", "-") if model.startswith("claude") else model
    patches = math.ceil(width / 32) * math.ceil(height / 32)
    if model in ("gpt-4.1-mini", "gpt-5.2"):
        scale = min(1, 2048 / max(width, height))
        patches = math.ceil(width * scale / 32) * math.ceil(height * scale / 32)
        return math.ceil((1.62 if "mini" in model else 1.2) * min(6144, patches))
    if model.startswith(("gpt-4o", "gpt-4.1")):
        for scale in (lambda w, h: 2048 / max(w, h), lambda w, h: 768 / min(w, h)):
            factor = min(1, scale(width, height))
            width, height = round(width * factor), round(height * factor)
        tiles = math.ceil(width / 512) * math.ceil(height / 512)
        return 2833 + 5667 * tiles if "mini" in model else 85 + 170 * tiles
    if model.startswith("gpt-"):
        return math.ceil(1.2 * (patches if is_original else min(2500, patches)))
    if model.startswith("claude-"):
        budget = 1568 if re.search("4-[56]", model) else 4784
        return min(budget, math.ceil(width / 28) * math.ceil(height / 28))
    return 1120


def check_model(provider, model):
    if not re.match(MODELS[provider], model):
        raise RejectedError(404, f"The model `{model}` does not exist.", code="model_not_found")


def check_fields(body, allowed):
    for name in body.keys() - set(allowed.split()):
        raise RejectedError(400, f"Unsupported: {name}", code="unsupported_parameter", param=name)


def check_schema(schema):
    """Strict mode takes no optional or unlisted field, and no bounds."""
    check_fields(schema, "type properties required additionalProperties items enum description")
    if schema["type"] == "object":
        assert schema["additionalProperties"] is False
        assert schema["required"] == list(schema["properties"])
    for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        check_schema(inner)


def check_thinking(model, body, cap):
    """Which Claude takes which kind of thinking."""
    thinking, is_old = body.get("thinking", {}), "haiku-4-5" in model
    if is_old and (thinking.get("type") == "adaptive" or "effort" in body.get("output_config", {})):
        raise RejectedError(400, "This model does not support that parameter.")
    if thinking.get("type") == "disabled" and re.search("5-[56]", model):
        raise RejectedError(400, "This model always thinks.")
    takes_budget = re.search("4-[56]", model) and 1024 <= thinking.get("budget_tokens", 0) < cap
    if thinking.get("type") == "enabled" and not takes_budget:
        raise RejectedError(400, "budget_tokens is not valid here.")


def _marked_openings(model, messages):
    contents = [message["content"] for message in messages]
    keys = (key for parts in contents if not isinstance(parts, str) for p in parts for key in p)
    if not any("cache" in key for key in keys):
        return ()
    parts, tokens, marked = [], 8, []
    for message in messages:
        content = message["content"]
        for part in [{"text": content}] if isinstance(content, str) else content:
            plain = {k: v for k, v in part.items() if "cache" not in k}
            parts.append(plain)
            if "text" in part:
                tokens += _words_in(part["text"])
            else:
                encoded = max(re.findall(r"[\w+/=]+", json.dumps(plain)), key=len)
                tokens += image_tokens(model, *size_of(base64.b64decode(encoded)))
            if plain != part:
                marked.append((json.dumps(parts), tokens))
    assert len(marked) <= 4
    return tuple(marked)


def decoded_photo(provider, media_type, encoded):
    if len(encoded) > MOST_BASE64.get(provider, 512_000_000):
        raise RejectedError(413, "The image is too large.")
    data = base64.b64decode(encoded, validate=True)
    try:
        image_format = _format_of(data)
    except OSError:
        raise RejectedError(400, "Could not process image.", code="invalid_image") from None
    if image_format not in FORMATS.get(provider, ("JPEG", "PNG", "WEBP", "GIF")):
        raise RejectedError(400, f"{image_format} is not supported.", code="invalid_image_format")
    if media_type != Image.MIME[image_format]:
        raise RejectedError(400, "The image does not match its media type.", code="invalid_image")
    if provider == "anthropic" and max(size_of(data)) > 8000:
        raise RejectedError(400, "Too large.", details={"error_code": "image_dimensions_too_large"})
    return data


def _from_data_url(provider, url):
    media_type, encoded = re.fullmatch(r"data:([\w/]+);base64,(.*)", url).groups()
    return decoded_photo(provider, media_type, encoded)


def _parts(messages, text_type):
    """Split messages into the system text, the other texts and the other parts."""
    system, texts, others = "", [], []
    for message in messages:
        content = message["content"]
        for part in [{"type": text_type, "text": content}] if isinstance(content, str) else content:
            if part["type"] != text_type:
                others.append(part)
            elif message["role"] == "system":
                system += part["text"]
            else:
                texts.append(part["text"])
    return system, texts, others


def _chat_fields(provider, body):
    model, allowed = (
        body["model"],
        "model messages temperature stream response_format seed top_p tools stream_options",
    )
    if provider == "vllm":
        own = "structured_outputs chat_template_kwargs skip_special_tokens"
        return f"{allowed} {_LOGPROBS} {_CAPS} {own}"
    if provider == "ollama":  # It lets through what it does not know.
        return " ".join(body)
    if provider == "openrouter":
        return f"{allowed} {_LOGPROBS} max_tokens reasoning provider usage"
    if provider == "xai":
        return f"{allowed} {_CAPS} reasoning_effort"
    allowed += " max_completion_tokens store service_tier" + " prompt_cache_options" * (
        "5.6" in model
    )
    if model.startswith("gpt-4"):
        return f"{allowed} {_LOGPROBS}"
    if body.get("reasoning_effort") == "none":
        return f"{allowed} {_LOGPROBS} reasoning_effort"
    return f"{allowed.replace('temperature', '')} reasoning_effort"


def read_chat(provider, body):
    model = body["model"]
    check_model(provider, model)
    if model.endswith("-pro"):
        raise RejectedError(404, "This model is only supported in v1/responses.")
    check_fields(body, _chat_fields(provider, body))
    is_reasoner = re.search("gpt-[56]", model)
    if body.get("top_logprobs", 0) > (5 if is_reasoner else 20):
        raise RejectedError(400, "Invalid value for 'top_logprobs'.", code="unsupported_value")
    if "luna" in model and body["max_completion_tokens"] < 3:
        raise RejectedError(400, "The output limit was reached.", param="max_tokens")
    if wanted := body.get("response_format"):
        assert wanted["type"] == "json_schema"
        assert wanted["json_schema"]["strict"] is True
        check_schema(wanted["json_schema"]["schema"])
    reasons = "5.6" in model and body.get("reasoning_effort") != "none"
    if body.get("tools") and reasons and provider != "openrouter":
        raise RejectedError(400, "Function tools with reasoning_effort need /v1/responses.")
    messages, *used = tools.chat_conversation(body)
    system, texts, images = _parts(messages, "text")
    if "gpt-" in model:
        assert all("detail" in part["image_url"] for part in images), "detail is left to chance"
    photos = [_from_data_url(provider, part["image_url"]["url"]) for part in images]
    cap = body.get("max_completion_tokens", body.get("max_tokens"))
    if provider == "ollama":
        cap = body.get("max_tokens", 100_000)
    marked = _marked_openings(model, messages)
    return Asked(provider, model, body, system, texts, photos, cap, marked, *used)


def read_responses(provider, body):
    check_model(provider, body["model"])
    check_fields(
        body,
        "model input max_output_tokens temperature reasoning store text prompt_cache_options "
        "background tools include service_tier",
    )
    assert body.get("store") is False, "the provider would keep the photos"
    if wanted := body.get("text"):
        check_schema(wanted["format"]["schema"])
    messages, *used = tools.responses_conversation(body)
    system, texts, images = _parts(messages, "input_text")
    photos = [_from_data_url(provider, part["image_url"]) for part in images]
    cap = body["max_output_tokens"]
    return Asked(provider, body["model"], body, system, texts, photos, cap, (), *used)


def read_messages(provider, body):
    model = body["model"]
    check_model(provider, model)
    allowed = "model messages system max_tokens output_config output_format thinking stream tools"
    check_fields(body, allowed + " anthropic_version tool_choice" * (provider == "vertex"))
    roles = [message["role"] for message in body["messages"]]
    if "max_tokens" not in body or "system" in roles or roles[-1] != "user":
        raise RejectedError(400, "max_tokens: required; roles: user or assistant, user last")
    check_thinking(model, body, body["max_tokens"])
    if wanted := body.get("output_config", {}).get("format") or body.get("output_format"):
        check_schema(wanted["schema"])
    messages, *used = tools.messages_conversation(body)
    _, texts, images = _parts(messages, "text")
    sources = [part["source"] for part in images]
    photos = [decoded_photo(provider, source["media_type"], source["data"]) for source in sources]
    system = body.get("system", "")
    system = system if isinstance(system, str) else "".join(part["text"] for part in system)
    assert json.dumps(body).count('"cache_control"') <= 4
    marked = _marked_openings(model, messages)
    return Asked(provider, model, body, system, texts, photos, body["max_tokens"], marked, *used)


def read_gemini(provider, body):
    check_model(provider, body["model"])
    parts = [part for content in body["contents"] for part in content["parts"]]
    system = "".join(part["text"] for part in body.get("system_instruction", {}).get("parts", []))
    inline = [part["inline_data"] for part in parts if "inline_data" in part]
    photos = [decoded_photo(provider, part["mime_type"], part["data"]) for part in inline]
    texts = [part["text"] for part in parts if "text" in part]
    cap = body["generationConfig"].get("max_output_tokens")
    used = tools.gemini_conversation(body)
    return Asked(provider, body["model"], body, system, texts, photos, cap, (), *used)
