"""Let the stand-in provider answer in this process, without HTTP.

The OpenAI and Anthropic clients hand each call straight to the provider, which takes less than
half the time of a call through a server. The same rules check the request.
"""

import json
from functools import partialmethod

import httpx2

from .provider import Accepted
from .provider_replies import Cut


def answer_in_process(provider, monkeypatch):
    import anthropic
    import openai

    for sdk, client in ((openai, openai.AsyncOpenAI), (anthropic, anthropic.AsyncAnthropic)):
        monkeypatch.setattr(client, "post", partialmethod(_post, sdk, provider))


async def _post(client, sdk, provider, path, *, content=b"{}", **options):
    """Return the response, or raise what the SDK would."""
    request = httpx2.Request("POST", client.base_url)
    endpoint = client.base_url.path.rstrip("/") + path
    headers = {name.lower(): value for name, value in client.default_headers.items()}
    headers |= {name.lower(): value for name, value in client.auth_headers.items()}
    with provider.call_in_flight():
        call = provider.receive(endpoint, headers, client.default_query, json.loads(content))
        if call is Cut:
            raise sdk.APIConnectionError(request=request)
        http = await provider.reply_when_ready(call) if isinstance(call, Accepted) else call
    body = {"json" if isinstance(http.body, dict) else "content": http.body}
    response = httpx2.Response(http.status, headers=http.headers, request=request, **body)
    if response.is_error:
        raise sdk.APIStatusError(response.text, response=response, body=None)
    return response
