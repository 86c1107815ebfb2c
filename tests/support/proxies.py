"""A SOCKS5 proxy on loopback that leads only to one server."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        client = self.request
        client.recv(260)
        client.sendall(b"\x05\x00")
        client.recv(260)  # Whatever it asks for, it gets the one server.
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        self.server.connections += 1
        with socket.create_connection(self.server.target) as server, suppress(OSError):
            other = {client: server, server: client}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65_536):
                other[ready].sendall(data)


@contextmanager
def socks_proxy(url):
    """Yield the proxy, which has a `url` and counts its `connections`."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay) as proxy:
        proxy.daemon_threads, proxy.connections = True, 0
        proxy.socket.listen(64)
        proxy.target = "127.0.0.1", urlsplit(url).port
        proxy.url = f"socks5://127.0.0.1:{proxy.server_address[1]}"
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
