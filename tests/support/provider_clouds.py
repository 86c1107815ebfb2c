"""Bedrock's and Ollama's own APIs, and Google's credentials, as their documentation has them."""

import base64
import json
from pathlib import Path

from .provider_rules import Asked, check_fields, check_model, check_thinking, decoded_photo


def read_converse(provider, body):
    check_model(provider, body["model"])
    check_fields(
        body,
        "model messages system inferenceConfig outputConfig additionalModelRequestFields "
        "additionalModelResponseFieldPaths",
    )
    cap = body["inferenceConfig"]["maxTokens"]
    check_thinking(body["model"], body.get("additionalModelRequestFields", {}), cap)
    parts = [part for message in body["messages"] for part in message["content"]]
    images = [part["image"] for part in parts if "image" in part]
    photos = [decoded_photo(provider, f"image/{i['format']}", i["source"]["bytes"]) for i in images]
    system = "".join(part["text"] for part in body.get("system", []))
    texts = [part["text"] for part in parts if "text" in part]
    return Asked(provider, body["model"], body, system, texts, photos, cap)


def converse_body(asked, says):
    thought = {"reasoningContent": {"reasoningText": {"text": says.thoughts, "signature": "x"}}}
    content = [thought] * bool(says.thoughts) + [{"text": says.text or ""}]
    read, written = asked.input_tokens, says.output_tokens(asked)
    reason = {"end": "end_turn", "length": "max_tokens"}.get(says.stop, "content_filtered")
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": reason,
        "usage": {"inputTokens": read, "outputTokens": written, "totalTokens": read + written},
    }


def read_ollama(provider, body):
    check_model(provider, body["model"])
    texts = [message["content"] for message in body["messages"]]
    photos = [
        base64.b64decode(i) for message in body["messages"] for i in message.get("images", [])
    ]
    return Asked(provider, body["model"], body, "", texts, photos, body["options"]["num_predict"])


def ollama_body(asked, says):
    return {
        "model": asked.model,
        "message": {"role": "assistant", "content": says.text},
        "done": True,
        "done_reason": "length" if says.stop == "length" else "stop",
        "prompt_eval_count": asked.input_tokens,
        "eval_count": says.output_tokens(asked),
    }


def service_account(token_url):
    """A file of Google credentials whose tokens come from this address."""
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {
        "type": "service_account",
        "project_id": "field-station",
        "private_key": key.decode(),
        "client_email": "harness@field-station.invalid",
        "token_uri": token_url,
    }
    file = Path("google.json").resolve()
    file.write_text(json.dumps(account))
    return str(file)
