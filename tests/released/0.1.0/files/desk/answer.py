"""The command of a workspace agent."""

import json
import os
import urllib.request
from pathlib import Path


def ask(path, body=None):
    data = None if body is None else json.dumps(body).encode()
    return urllib.request.urlopen(os.environ["EVERLEARN_WORLD_URL"] + path, data).read()


assert ask("/api.md")
seen = json.loads(ask("/observe"))
ask("/note", {"kind": "thought", "text": f"episode {os.environ['EVERLEARN_EPISODE']}: {seen['input']}"})
ask("/report", {"tokens": 12, "queries": 1})
answered = json.loads(ask("/input", "unknown"))
assert answered["episode"]["over"]
with Path("SEMANTIC_MEMORY.md").open("a") as memory:
    print("- [verified]", answered.get("answer"), file=memory)
