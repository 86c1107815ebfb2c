"""Let the stand-in provider answer in this process, without HTTP.

The OpenAI and Anthropic clients hand each call straight to the provider, which takes less than
half the time of a call through a server. The same rules check the request.
"""

import json
from functools import lru_cache, partialmethod

import httpx2
import pytest

from .provider import MODEL_LISTS, Accepted
from .provider_replies import Cut

_request = lru_cache(maxsize=64)(httpx2.Request)


def answer_in_process(provider, monkeypatch):
    import anthropic
    import openai

    for sdk, client in ((openai, openai.AsyncOpenAI), (anthropic, anthropic.AsyncAnthropic)):
        monkeypatch.setattr(client, "post", partialmethod(_post, sdk, provider))
        monkeypatch.setattr(client, "get", partialmethod(_get, sdk, provider))


async def _post(client, sdk, provider, path, *, content=b"{}", **options):
    request = _request("POST", client.base_url)
    endpoint, headers = _endpoint_and_headers(client, path)
    with provider.call_in_flight():
        call = provider.receive(endpoint, headers, client.default_query, json.loads(content))
        if call is Cut:
            raise sdk.APIConnectionError(request=request)
        http = await provider.reply_when_ready(call) if isinstance(call, Accepted) else call
    return _response(sdk, request, http)


async def _get(client, sdk, provider, path, *, options, cast_to):
    endpoint, headers = _endpoint_and_headers(client, path)
    if endpoint not in MODEL_LISTS:
        pytest.fail(f"Only a test marked `server` can get {endpoint}.")
    http = provider.list_models(endpoint, headers, str(options))
    return _response(sdk, _request("GET", client.base_url), http)


def _endpoint_and_headers(client, path):
    headers = {name.lower(): value for name, value in client.default_headers.items()}
    headers |= {name.lower(): value for name, value in client.auth_headers.items()}
    return client.base_url.path.rstrip("/") + path, headers


def _response(sdk, request, http):
    """Return the response, or raise what the SDK would."""
    body = {"json" if isinstance(http.body, dict) else "content": http.body}
    response = httpx2.Response(http.status, headers=http.headers, request=request, **body)
    if response.is_error:
        raise sdk.APIStatusError(response.text, response=response, body=None)
    return response
