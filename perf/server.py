"""A Chat Completions server that takes as little of the machine as it can. Prints its port.

Usage: python -m perf.server SECONDS|lognormal
"""

import asyncio
import base64
import json
import math
import random
import re
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

TEXT = "Order: Lepidoptera\nFamily: Nymphalidae\nGenus: Danaus\nSpecies: Danaus plexippus"
REPLY = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 1,
    "model": "gpt-4o-2024-08-06",
    "choices": [
        {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": TEXT}}
    ],
    "usage": {"prompt_tokens": 860, "completion_tokens": 30, "total_tokens": 890},
}


@contextmanager
def server(delay):
    """Run the server in a process of its own, and yield its address."""
    command = [sys.executable, "-m", "perf.server", str(delay)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"
        finally:
            process.terminate()


def calls_to(url):
    """How many calls the server has had."""
    return json.load(urllib.request.urlopen(url))


def lognormal_delay(body):
    """Median 2 s, sigma 0.7 and at most 10 s, the same for a model and a photo whoever asks."""
    model = re.search(rb'"model": ?"([^"]+)', body)[1]
    photo = base64.b64decode(re.search(rb'base64,([^"]+)', body)[1])
    return min(10, random.Random(model + photo[-200:]).lognormvariate(math.log(2), 0.7))


class Connection(asyncio.Protocol):
    """A POST is answered after the delay. A GET says how many there have been."""

    posts = 0

    def connection_made(self, transport):
        self.transport, self.head, self.unread, self.parts = transport, b"", None, []

    def data_received(self, data):
        if self.unread is None:
            self.head, end, data = (self.head + data).partition(b"\r\n\r\n")
            if not end:
                return
            length = re.search(rb"content-length: (\d+)", self.head, re.IGNORECASE)
            self.unread = int(length[1]) if length else 0
        self.unread -= len(data)
        self.parts.append(data)
        if self.unread == 0:
            if self.head.startswith(b"POST"):
                Connection.posts += 1
                asyncio.get_running_loop().call_later(self.delay(), self.respond, REPLY)
            else:
                self.respond(Connection.posts)
            self.head, self.unread, self.parts = b"", None, []

    def delay(self):
        if sys.argv[1] == "lognormal":
            return lognormal_delay(b"".join(self.parts))
        return float(sys.argv[1])

    def respond(self, document):
        body = json.dumps(document)
        head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
        self.transport.write(f"{head}\r\n\r\n{body}".encode())


async def main():
    loop = asyncio.get_running_loop()
    listening = await loop.create_server(Connection, "127.0.0.1", 0, backlog=4096)
    print(listening.sockets[0].getsockname()[1], flush=True)
    await listening.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
