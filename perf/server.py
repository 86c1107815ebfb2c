"""A Chat Completions server that takes as little of the machine as it can. Prints its port."""

import asyncio
import json
import re

LATENCY = 0.2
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


class Connection(asyncio.Protocol):
    """A POST is answered after the latency. A GET says how many there have been."""

    posts = 0

    def connection_made(self, transport):
        self.transport, self.head, self.unread = transport, b"", None

    def data_received(self, data):
        if self.unread is None:
            self.head, end, data = (self.head + data).partition(b"\r\n\r\n")
            if not end:
                return
            length = re.search(rb"content-length: (\d+)", self.head, re.IGNORECASE)
            self.unread = int(length[1]) if length else 0
        self.unread -= len(data)
        if self.unread == 0:
            if self.head.startswith(b"POST"):
                Connection.posts += 1
                asyncio.get_running_loop().call_later(LATENCY, self.respond, REPLY)
            else:
                self.respond(Connection.posts)
            self.head, self.unread = b"", None

    def respond(self, document):
        body = json.dumps(document)
        head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
        self.transport.write(f"{head}\r\n\r\n{body}".encode())


async def main():
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=999)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
