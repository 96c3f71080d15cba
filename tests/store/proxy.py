"""A TCP proxy on loopback, through which a test takes its own database away from a client."""

import contextlib
import socket
import threading
from urllib.parse import urlsplit


class Proxy:
    """`decide(data)` sees all that clients send, and may have the connection cut "before" or "after" it is passed on.

    "after" lets the server answer, and keeps the answer from the client. "late" cuts the client off at once, and
    passes the data on when `deliver` is set.
    """

    def __init__(self, url):
        parts = urlsplit(url)
        self._server = (parts.hostname, parts.port or 5432)
        self._listener = socket.create_server(("127.0.0.1", 0))
        user = parts.netloc.rpartition("@")[0]
        netloc = f"{user}@127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = parts._replace(netloc=netloc, query="sslmode=disable&gssencmode=disable").geturl()
        self.decide = lambda data: None
        self.deliver = threading.Event()
        self.cuts = 0
        self._up, self._sockets = True, set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut_next(self, words, when):
        def decide(data):
            if words in data:
                self.decide = lambda data: None
                return when
            return None

        self.decide = decide

    def down(self):
        self._up = False
        _shut(*self._sockets)

    def up(self):
        self._up = True

    def close(self):
        self.down()
        self.deliver.set()
        _shut(self._listener)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with contextlib.suppress(ConnectionError), client, socket.create_connection(self._server) as server:
            self._sockets |= {client, server}
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            muted = threading.Event()
            answers = threading.Thread(target=_answer, args=[server, client, muted], daemon=True)
            answers.start()
            with contextlib.suppress(OSError):
                while (data := client.recv(1 << 20)) and self._up:
                    if when := self.decide(data):
                        self.cuts += 1
                        muted.set()
                        if when == "late":
                            _shut(client)
                            self.deliver.wait()
                        if when != "before":
                            server.sendall(data)
                            server.shutdown(socket.SHUT_WR)
                            answers.join()
                        break
                    server.sendall(data)
            _shut(client, server)
            answers.join()
            self._sockets -= {client, server}


def _answer(server, client, muted):
    with contextlib.suppress(OSError):
        while data := server.recv(1 << 20):
            if not muted.is_set():
                client.sendall(data)
    _shut(client)


def _shut(*ends):
    for end in ends:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
