"""Makes the fixtures of this version with the command line: `python -m tests.released.make`.

The views are read on the server that EVERLEARN_TEST_DATABASE names.
"""

import contextlib
import json
import lzma
import os
import re
import shutil
import socket
import sqlite3
import sys
import tempfile
from pathlib import Path

import yaml

from everlearn import __version__
from everlearn.cli.reading import TableName
from everlearn_db import Store
from tests.harness import ROOT, Lab, wait_for
from tests.llm.endpoint import Endpoint
from tests.released.releases import HERE, PACKED, VIEW_COLUMNS, add_phase, releases, serving
from tests.released.surface import surface
from tests.store.databases import execute, new_database

BUILTINS_STUDIES = ["fleet", "office", "web", "island", "zendo"]
READS = {
    **dict.fromkeys(["list", "searches", "searches bolder", "island measures island", "team list"], 0),
    **{f"results {name}": 0 for name in ["hosted", "models", *BUILTINS_STUDIES]},
    **{f"results {name}": 1 for name in ["trail", "trail --revision 1", "trail/back", "stopped"]},
    "forks trail": 1,
}
"""With their exit statuses, as are `RERUNS`."""
EXPORTS = [
    *(f"trail {table}" for table in ["episodes", "transitions", "summaries", "transcripts", "logs"]),
    *("trail/back episodes", "stopped episodes", "fleet transitions", "office transitions", "office spending"),
    *("office transcripts", "zendo replays", "island replays", "island play"),
]
RERUNS = {"run trail.yaml": 1, "audit trail --agent walker": 0, "search search.yaml": 0}
CALLS = ["submissions --json", "evaluations --json", "watch hosted --json", "fetch hosted results.json"]
_MOVED = "/studies"


def main():
    assert {each.split()[1] for each in EXPORTS} == set(TableName) - {"l2logger"}, "a table is in no fixture"
    target, public = HERE / __version__, sorted(surface())
    if not (target / "files").is_dir():
        shutil.copytree(releases()[-1].folder / "files", target / "files")
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(Path(folder))
        shutil.copytree(target / "files", folder, dirs_exist_ok=True)
        try:
            expected = fill(lab)
            lab.cli("snapshot", "export", "trail", "--agent", "walker", "--out", target / "walker.snapshot")
            seal(lab)
            packed = {name: (lab.folder / source).read_bytes() for name, source in PACKED.items()}
            expected |= read(lab)
            check_anonymous(lab, [*packed.values(), json.dumps(expected).encode()])
        finally:
            lab.end_processes()
    for name, data in (packed | {"expected.json.xz": json.dumps(expected, indent=1).encode()}).items():
        (target / name).write_bytes(lzma.compress(data, preset=9 | lzma.PRESET_EXTREME))
    (target / "surface.txt").write_text("".join(f"{line}\n" for line in public))
    for path in sorted(path for path in target.iterdir() if path.is_file()):
        print(f"{path.stat().st_size:>9,} {path.relative_to(ROOT)}")


def fill(lab):
    """Leave in the store all that a user might."""
    lab.cli("run", "trail.yaml", "--repeats", "1", status=1)  # one of its agents fails
    reruns = {line: [status, lab.json(*line.split(), status=status)] for line, status in RERUNS.items()}
    lab.cli("fork", "trail", "--after-phase", "1", "branches.yaml", status=1)
    del reruns["search search.yaml"][1]["seconds"]
    # Each snapshot holds 5 kB of generators, which nothing compresses.
    lab.cli("db", "prune", "--snapshot-days", "0")
    lab.cli("db", "pin", "trail")
    record_calls(lab)
    for name in BUILTINS_STUDIES:
        lab.cli("run", f"{name}.yaml")
    with Endpoint(play_zendo) as endpoint:
        (lab.folder / "models.yaml").write_text((lab.folder / "models.yaml").read_text().replace("URL", endpoint.url))
        lab.cli("run", "models.yaml")
    token = lab.cli("team", "token", "default", "--label", "of a fixture").stdout.strip()
    with serving(lab, token):
        lab.cli("submit", "walker", "walker")
        lab.cli("start", "hosted.yaml", "--watch")
        calls = {line: json.loads(lab.cli(*line.split()).stdout) for line in CALLS}
    kill_a_run(lab)
    return {"reruns": reruns, "token": token, "calls": calls, "played_on": BUILTINS_STUDIES}


def record_calls(lab):
    """Those of a phase more too, so that a later version can play on with no endpoint."""
    study = yaml.safe_load((lab.folder / "office.yaml").read_text())
    with Endpoint() as endpoint:
        for params in (agent.get("params", {}) for agent in study["agents"].values()):
            if "replay" in params:
                params |= {"record": params.pop("replay"), "base_url": endpoint.url}
        lab.path.write_text(yaml.safe_dump(study))
        add_phase(lab.path)
        lab.cli("run", lab.path, "--store", "recording")


def play_zendo(request):
    action = json.dumps({"type": "REQUEST_NEW"})
    script = f"import os, urllib.request as r; r.urlopen(os.environ['EVERLEARN_WORLD_URL'] + '/input', b'''{action}''')"
    command = "python - <<'END'\n" + script + "\nEND"
    function = {"name": "shell", "arguments": json.dumps({"command": command})}
    return {"tool_calls": [{"id": "1", "type": "function", "function": function}]} if "tools" in request else action


def kill_a_run(lab):
    """With rows of an attempt that never commits."""
    stalled = lab.folder / "stalled"
    variables = {"WALKER_STALLS_AT": "75", "WALKER_STALLED": str(stalled)}
    run = lab.launch("run", "stopped.yaml", "--workers", "1", env=variables)
    loose = "SELECT 1 FROM episodes WHERE attempt_id NOT IN (SELECT attempt_id FROM segments)"
    wait_for(lambda: stalled.exists() and lab.sql(loose))
    run.kill()
    run.communicate()
    lab.end_processes()


def seal(lab):
    """Make each database one small file that says nothing of this machine."""
    lab.sql(f"UPDATE studies SET folder = '{_MOVED}' WHERE folder IS NOT NULL")
    lab.sql("DELETE FROM reports")  # a page holds a megabyte of Plotly, and is worked out again where it is missing
    for name in PACKED.values():
        with contextlib.closing(sqlite3.connect(lab.folder / name, isolation_level=None)) as connection:
            connection.execute("VACUUM")


def read(lab):
    """What the sealed store gives, and what becomes of its interrupted study."""
    reads = {line: [status, lab.json(*line.split(), status=status)] for line, status in READS.items()}
    exports = {}
    for line in EXPORTS:
        lab.cli("export", *line.split(), "--out", "table.csv")
        exports[line] = (lab.folder / "table.csv").read_text()
        assert exports[line].count("\n") > 1, f"{line} is empty"
    with new_database() as url:
        lab.cli("db", "migrate", "--store", url)
        views = execute(url, VIEW_COLUMNS)
    resumed = lab.json("run", "stopped.yaml")
    assert resumed["digest"] == lab.json("run", "stopped.yaml", "--store", "undisturbed")["digest"]
    ((migration,),) = lab.sql("SELECT version_num FROM alembic_version")
    return {"reads": reads, "exports": exports, "views": views, "resumed": resumed, "migration": migration}


def check_anonymous(lab, contents):
    kept = lab.sql("SELECT digest FROM snapshots WHERE NOT expired")
    with contextlib.closing(Store(lab.store, create=False)) as store:
        contents += [b"".join(store.read_snapshot(digest)) for (digest,) in kept]
    places = [ROOT, sys.base_prefix, *(f"{folder}/" for folder in (Path.home(), tempfile.gettempdir()))]
    host = rf"\b{re.escape(socket.gethostname())}\b" if len(socket.gethostname()) > 4 else None  # or chance has it
    pattern = os.fsencode("|".join(filter(None, [*(re.escape(str(place)) for place in places), host])))
    for data in contents:
        if found := re.search(pattern, data):
            sys.exit(f"a fixture would name this machine: {data[max(found.start() - 80, 0) : found.end() + 80]}")


if __name__ == "__main__":
    main()
