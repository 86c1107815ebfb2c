"""The providers' rules for tools, from their documentation.

Each function checks a conversation, and returns it without its calls, the tools' names, and the
results. A turn with calls must come back whole, and each call must have its result next.
"""

import json

SIGNATURE = "c2lnbmVk"


def _is_an_object(arguments):
    """Servers such as vLLM parse the arguments of earlier calls, and reject what is not JSON."""
    try:
        return isinstance(json.loads(arguments), dict)
    except ValueError:
        return False


def chat_conversation(body):
    names = [tool["function"]["name"] for tool in body.get("tools", ())]
    assert all(tool["function"]["parameters"]["type"] == "object" for tool in body.get("tools", ()))
    plain, results, waiting = [], [], []
    for message in body["messages"]:
        if message["role"] == "tool":
            assert message["tool_call_id"] == waiting.pop(0)
            assert isinstance(message["content"], str), "a tool's message holds only text"
            results.append(message["content"])
            continue
        assert not waiting, "a call has no result"
        if calls := message.get("tool_calls"):
            assert all(_is_an_object(call["function"]["arguments"]) for call in calls)
            waiting = [call["id"] for call in calls]
        else:
            plain.append(message)
    assert not waiting
    return plain, names, results


def responses_conversation(body):
    names = [tool["name"] for tool in body.get("tools", ())]
    assert all("strict" in tool for tool in body.get("tools", ()))
    plain, results, waiting, has_reasoned = [], [], [], False
    for item in body["input"]:
        kind = item.get("type")
        if kind == "reasoning":
            assert item["encrypted_content"] == SIGNATURE, "nothing is stored under its id"
            has_reasoned = True
        elif kind == "function_call":
            assert has_reasoned or body["model"].startswith("gpt-4"), "a call lacks its reasoning"
            assert _is_an_object(item["arguments"])
            waiting.append(item["call_id"])
        elif kind == "function_call_output":
            waiting.remove(item["call_id"])
            has_reasoned, output = False, item["output"]
            results.append(output if isinstance(output, str) else output[0]["text"])
            plain += [] if isinstance(output, str) else [{"role": "user", "content": output[1:]}]
        else:
            plain.append(item)
    assert not waiting
    return plain, names, results


def messages_conversation(body):
    names = [tool["name"] for tool in body.get("tools", ()) if tool["input_schema"]]
    plain, results, waiting = [], [], []
    for message in body["messages"]:
        blocks = [] if isinstance(message["content"], str) else message["content"]
        answered = blocks[: len(waiting)]
        assert [block.get("tool_use_id") for block in answered] == waiting, "results come first"
        for block in answered:
            content = block["content"]
            text, *photos = [{"text": content}] if isinstance(content, str) else content
            assert "cache_control" not in json.dumps(content)
            results.append(text["text"])
            plain.append({"role": "user", "content": photos})
        rest = blocks[len(waiting) :]
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if waiting:
            assert blocks[0]["type"] == "thinking"
            assert blocks[0]["signature"] == SIGNATURE
            assert all(isinstance(block.get("input", {}), dict) for block in blocks)
            assert all(block.get("text") != "" for block in blocks)
        else:
            plain.append(message | {"content": rest} if answered else message)
    assert not waiting
    return plain, names, results


def gemini_conversation(body):
    declared = (tool.get("function_declarations", ()) for tool in body.get("tools", ()))
    parts = [part for content in body["contents"] for part in content["parts"]]
    for content in body["contents"]:
        calls = [part for part in content["parts"] if "function_call" in part]
        assert not calls or calls[0]["thoughtSignature"] == SIGNATURE
    results = [
        json.dumps(p["function_response"]["response"]) for p in parts if "function_response" in p
    ]
    return [one["name"] for each in declared for one in each], results
