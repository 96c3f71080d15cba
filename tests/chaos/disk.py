"""A small file system that can really be filled, in a mount namespace that nothing else sees."""

import contextlib
import errno
import os
import shutil
import subprocess
import sys

_INSIDE = "EVERLEARN_CHAOS_HAS_MOUNTS"
_SIZE = "64m"


def enter_own_mounts():
    """Start this program again in a mount namespace of its own. If that can't be, gives the reason."""
    if os.environ.pop(_INSIDE, None):
        return None
    if not shutil.which("unshare"):
        return "there is no `unshare`, to mount a small file system with"
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    tried = subprocess.run([*unshare, "mount", "-t", "tmpfs", "tmpfs", "/tmp"], capture_output=True, text=True)
    if tried.returncode:
        return f"no file system can be mounted: {tried.stderr.strip()}"
    return os.execvpe("unshare", [*unshare, sys.executable, *sys.orig_argv[1:]], os.environ | {_INSIDE: "1"})


@contextlib.contextmanager
def mounted(folder, keep):
    """What it holds at the end is copied to `keep`."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={_SIZE}", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        shutil.copytree(folder, keep)
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def full(folder):
    """Gives a call that takes up whatever room there is by then."""
    assert folder.is_mount()
    path = folder / "filler"

    def fill():
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise

    try:
        with path.open("wb", buffering=0) as file:
            yield fill
    finally:
        path.unlink()
