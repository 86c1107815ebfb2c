"""What the providers accept and bill, written from their documentation and not from the harness."""

import base64
import io
import math
import re
from dataclasses import dataclass

from PIL import Image

MODELS = {
    "openai": r"gpt-(4o|4o-mini|4\.1|5\.5-pro|5\.6-sol|99)$",
    "anthropic": r"claude-(sonnet-4-6|opus-4-8|sonnet-5-6)$",
    "gemini": r"gemini-3-flash-preview$",
    "xai": r"grok-4$",
    "vllm": r"HuggingFaceTB/SmolVLM-256M-Instruct$",
}
FORMATS = {"xai": ("JPEG", "PNG")}
MOST_BASE64 = {"anthropic": 10_000_000, "gemini": 20_000_000, "xai": 20 * 2**20}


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

    @property
    def text(self):
        return "\n".join(self.texts)

    @property
    def image(self):
        return Image.open(io.BytesIO(self.photos[0]))

    @property
    def input_tokens(self):
        sizes = [Image.open(io.BytesIO(photo)).size for photo in self.photos]
        words = len(re.findall(r"\w+|[^\w\s]", self.system + self.text))
        return 8 + words + sum(image_tokens(self.model, *size) for size in sizes)


def image_tokens(model, width, height):
    if model.startswith(("gpt-4o", "gpt-4.1")):
        for scale in (lambda w, h: 2048 / max(w, h), lambda w, h: 768 / min(w, h)):
            factor = min(1, scale(width, height))
            width, height = round(width * factor), round(height * factor)
        tiles = math.ceil(width / 512) * math.ceil(height / 512)
        return 2833 + 5667 * tiles if "mini" in model else 85 + 170 * tiles
    if model.startswith("gpt-"):
        return math.ceil(1.2 * min(2500, math.ceil(width / 32) * math.ceil(height / 32)))
    if model.startswith("claude-"):
        budget = 1568 if model.endswith("4-6") else 4784
        return min(budget, math.ceil(width / 28) * math.ceil(height / 28))
    return 1120


def check_model(provider, model):
    if not re.match(MODELS[provider], model):
        raise RejectedError(404, f"The model `{model}` does not exist.", code="model_not_found")


def check_fields(body, allowed):
    for name in body.keys() - set(allowed.split()):
        raise RejectedError(400, f"Unsupported: {name}", code="unsupported_parameter", param=name)


def decoded_photo(provider, media_type, encoded):
    if len(encoded) > MOST_BASE64.get(provider, 512_000_000):
        raise RejectedError(413, "The image is too large.")
    data = base64.b64decode(encoded, validate=True)
    try:
        image = Image.open(io.BytesIO(data))
        image.load()
    except OSError:
        raise RejectedError(400, "Could not process image.", code="invalid_image") from None
    if image.format not in FORMATS.get(provider, ("JPEG", "PNG", "WEBP", "GIF")):
        raise RejectedError(400, f"{image.format} is not supported.", code="invalid_image_format")
    if media_type != Image.MIME[image.format]:
        raise RejectedError(400, "The image does not match its media type.", code="invalid_image")
    if provider == "anthropic" and max(image.size) > 8000:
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


def read_chat(provider, body):
    model = body["model"]
    check_model(provider, model)
    allowed = "model messages temperature max_completion_tokens stream"
    if provider == "vllm":
        allowed += " max_tokens structured_outputs"
    elif not model.startswith("gpt-4"):
        allowed += " reasoning_effort" + " max_tokens" * (provider == "xai")
        if provider == "openai" and body.get("reasoning_effort") != "none":
            allowed = allowed.replace("temperature", "")
    if provider == "vllm" or model.startswith("gpt-4"):
        allowed += " logprobs top_logprobs"
        assert body.get("top_logprobs", 0) <= 20
    if model.endswith("-pro"):
        raise RejectedError(404, "This model is only supported in v1/responses.")
    check_fields(body, allowed)
    system, texts, images = _parts(body["messages"], "text")
    if provider == "openai":
        assert all("detail" in part["image_url"] for part in images), "detail is left to chance"
    photos = [_from_data_url(provider, part["image_url"]["url"]) for part in images]
    cap = body.get("max_completion_tokens", body.get("max_tokens"))
    return Asked(provider, model, body, system, texts, photos, cap)


def read_responses(provider, body):
    check_model(provider, body["model"])
    check_fields(body, "model input max_output_tokens temperature reasoning store")
    assert body.get("store") is False, "the provider would keep the photos"
    system, texts, images = _parts(body["input"], "input_text")
    photos = [_from_data_url(provider, part["image_url"]) for part in images]
    return Asked(provider, body["model"], body, system, texts, photos, body["max_output_tokens"])


def read_messages(provider, body):
    check_model(provider, body["model"])
    check_fields(body, "model messages system max_tokens output_config")
    roles = [message["role"] for message in body["messages"]]
    if "max_tokens" not in body or "system" in roles or roles[-1] != "user":
        raise RejectedError(400, "max_tokens: required; roles: user or assistant, user last")
    _, texts, images = _parts(body["messages"], "text")
    sources = [part["source"] for part in images]
    photos = [decoded_photo(provider, source["media_type"], source["data"]) for source in sources]
    system = body.get("system", "")
    return Asked(provider, body["model"], body, system, texts, photos, body["max_tokens"])


def read_gemini(provider, body):
    check_model(provider, body["model"])
    parts = [part for content in body["contents"] for part in content["parts"]]
    system = "".join(part["text"] for part in body.get("system_instruction", {}).get("parts", []))
    inline = [part["inline_data"] for part in parts if "inline_data" in part]
    photos = [decoded_photo(provider, part["mime_type"], part["data"]) for part in inline]
    texts = [part["text"] for part in parts if "text" in part]
    cap = body["generationConfig"].get("max_output_tokens")
    return Asked(provider, body["model"], body, system, texts, photos, cap)
