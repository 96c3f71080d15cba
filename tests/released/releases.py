"""The fixtures of each release, which have a folder named for its version. docs/compatibility.md describes them."""

import contextlib
import json
import lzma
import os
import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unittest import mock

import yaml

HERE = Path(__file__).parent
PACKED = {"store.db.xz": ".everlearn/everlearn.db", "calls.db.xz": "calls.db"}
VIEW_COLUMNS = """
    SELECT concat_ws(' ', table_name, ordinal_position, column_name, data_type) FROM information_schema.columns
    WHERE table_schema = 'results' ORDER BY 1
"""


@dataclass(frozen=True)
class Release:
    folder: Path

    def __str__(self):
        return self.folder.name

    @cached_property
    def expected(self):
        """What that version printed and exported, mostly by the command that did."""
        return json.loads(lzma.decompress((self.folder / "expected.json.xz").read_bytes()))

    def unpack(self, folder):
        """Make `folder` what a user of that version left behind."""
        shutil.copytree(self.folder / "files", folder, dirs_exist_ok=True)
        shutil.copy(self.folder / "walker.snapshot", folder)
        (folder / ".everlearn").mkdir()
        for name, target in PACKED.items():
            (folder / target).write_bytes(lzma.decompress((self.folder / name).read_bytes()))


def releases():
    """The oldest first."""
    folders = [path.parent for path in HERE.glob("*/files")]
    return [Release(folder) for folder in sorted(folders, key=lambda each: [*map(int, each.name.split("."))])]


@contextlib.contextmanager
def serving(lab, token):
    """The service on the lab's store. Meanwhile, commands call it with `token`."""
    service, said = lab.launch("serve", "--listen", "127.0.0.1:0"), ""
    while not (listening := re.search(r"listening on ([\d.:]+)", said)):
        said += (line := service.stderr.readline())
        assert line, said
    with mock.patch.dict(os.environ, EVERLEARN_SERVER=listening[1], EVERLEARN_TOKEN=token):
        yield
    service.terminate()
    service.communicate()


def add_phase(path):
    """Have a study live through its last phase once more."""
    study = yaml.safe_load(path.read_text())
    study["phases"].append(dict(study["phases"][-1]))
    path.write_text(yaml.safe_dump(study, sort_keys=False))
