"""The service while its database is away."""

import contextlib
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from everlearn_sdk.client import client as client_module
from tests.api.service import STUDY, refused
from tests.harness import wait_for


@contextlib.contextmanager
def cable(url):
    """The database's URL by way of a relay, and an event that drops every connection for as long as it is set."""
    parts, cut = urlsplit(url), threading.Event()

    def relay(near):
        with contextlib.suppress(OSError), near, socket.create_connection((parts.hostname, parts.port or 5432)) as far:
            while not cut.is_set():
                for ready in select.select([near, far], [], [], 0.02)[0]:
                    if not (data := ready.recv(1 << 16)) or cut.is_set():
                        return
                    (far if ready is near else near).sendall(data)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=relay, args=(door.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as door:
        threading.Thread(target=accept, daemon=True).start()
        user = "".join(parts.netloc.rpartition("@")[:2])
        yield parts._replace(netloc=f"{user}127.0.0.1:{door.getsockname()[1]}").geturl(), cut


def test_calls_name_the_cause_and_a_watch_goes_on(open_service, database_url, monkeypatch):
    monkeypatch.setattr(client_module, "_PAUSES", (0,))
    with cable(database_url) as (url, cut), ThreadPoolExecutor(1) as pool:
        client, said = open_service(store=url).team(), []
        started = client.start(text=STUDY)
        watch = client.watch(started.id, timeout=60, on_wait=said.append)
        next(watch)
        rest = pool.submit(list, watch)
        cut.set()
        with refused("UNAVAILABLE", "can't use the store at .* can't be reached"):
            client.start(text=STUDY, name="other")
        assert "can't be reached" in wait_for(lambda: said)[0]
        cut.clear()
        client.cancel(started.id)
        assert rest.result()[-1].status == "cancelled"
        assert [each.id for each in client.evaluations()] == [started.id]
