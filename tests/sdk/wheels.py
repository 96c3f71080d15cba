"""Builds wheels, so that tests need no index."""

import zipfile
from pathlib import Path


def build_wheel(folder: Path, name: str, source: str, version: str = "1.0", requires: tuple[str, ...] = ()) -> Path:
    """A wheel with the one module `name`."""
    info = f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = {
        f"{name}.py": source,
        f"{info}/METADATA": "\n".join(metadata + [f"Requires-Dist: {each}" for each in requires]) + "\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for inner, text in files.items():
            wheel.writestr(zipfile.ZipInfo(inner), text)
    return path
