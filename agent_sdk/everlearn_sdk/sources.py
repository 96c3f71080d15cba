"""Finding an agent's or a world's code: loading it by name, and a digest that changes when it does."""

import ast
import difflib
import hashlib
import importlib
import importlib.machinery
import importlib.util
import inspect
import json
import os
import re
import site
import sys
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any

# Never followed, wherever they are installed: they are the platform, not the user's code.
_PLATFORM = frozenset({"everlearn", "everlearn_db", "everlearn_sdk", "gymnasium"})
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_IMPORT_CALLS = frozenset({"import_module", "__import__"})


def load(target: str) -> tuple[Any, str]:
    """The object that `file.py:Name` or `module:Name` names, and the name of the module that it was taken from."""
    where, _, name = target.rpartition(":")
    if not where or not name:
        raise ValueError(f'"{target}" must look like my_agent.py:MyAgent or my_package.module:MyAgent')
    module = _import_file(Path(where)) if where.endswith(".py") else importlib.import_module(where)
    try:
        return reduce(getattr, name.split("."), module), module.__name__
    except AttributeError:
        near = "".join(f'; did you mean "{match}"?' for match in difflib.get_close_matches(name, dir(module), n=1))
        raise ImportError(f'{where} has no "{name}"{near}') from None


def use_folder(folder: Path) -> None:
    """Let the modules in `folder` be imported."""
    # Python trusts cached bytecode if a file keeps its size and its second, so a quick edit could run as the old code.
    sys.dont_write_bytecode = True
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def source_digest(*modules: str) -> str:
    """A digest of imported modules and of the local modules that they import, directly or inside a function.

    A module is local unless it is installed; the modules' own packages are followed in any case.
    """
    packages = {name.partition(".")[0] for name in modules} - _PLATFORM
    files: dict[str, Path] = {}
    waiting, seen = list(modules), set(modules)
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        path = _locate(name) if name in modules or top not in _PLATFORM else None
        if path is None or (name not in modules and top not in packages and _is_installed(path)):
            continue
        files[name] = path
        if path.suffix == ".py" and top not in _PLATFORM:
            found = _imports(name, path.name == "__init__.py", path.read_bytes()) - seen
            waiting += found
            seen |= found
    digest = hashlib.sha256()
    for name, path in sorted(files.items()):
        digest.update(hashlib.sha256(name.encode() + b"\0" + path.read_bytes().replace(b"\r\n", b"\n")).digest())
    return digest.hexdigest()


def class_digest(module: str, classes: Sequence[type]) -> str:
    """`source_digest` of `module` and of the modules of `classes`, but the platform's own count by their `version`.

    Their source changes with every comment in a release, after which no stored study of a subclass would resume. A
    module that is named counts in any case, unless it is the SDK's: it may be a builtin that a user is editing.
    """
    ours = [cls for cls in classes if _is_platform(cls.__module__)]
    theirs = [] if module.partition(".")[0] == __package__ else [module]
    theirs += [cls.__module__ for cls in classes if cls not in ours]
    versions = [(cls.__qualname__, str(getattr(cls, "version", ""))) for cls in ours]
    return hashlib.sha256(json.dumps([source_digest(*theirs), versions]).encode()).hexdigest()


def _is_platform(module: str) -> bool:
    return module.partition(".")[0] in _PLATFORM


def fit_params(function: Callable[..., Any], params: Mapping[str, Any]) -> dict[str, Any]:
    """`params` with numbers and truth values in the types that `function` declares by annotation or by default.

    A study file can't tell whether `1e5` is a count or a rate, and a quoted "false" would otherwise be true.
    """
    try:
        declared = inspect.signature(function).parameters
    except ValueError:  # compiled code
        return dict(params)
    return {name: _fit(value, declared[name]) if name in declared else value for name, value in params.items()}


def _fit(value: Any, parameter: inspect.Parameter) -> Any:
    hint = type(parameter.default) if parameter.annotation is parameter.empty else parameter.annotation
    kind = getattr(hint, "__name__", hint)
    if kind == "bool" and isinstance(value, str):
        return _TRUTHS.get(value.lower(), value)
    if kind not in ("int", "float") or type(value) not in (int, float, str):
        return value
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return value
    if kind == "float":
        return number
    if type(value) is int or (type(value) is float and parameter.annotation is parameter.empty):
        return value  # a default of 0 doesn't say that floats are unwanted
    return int(number) if number.is_integer() else number


def _import_file(path: Path) -> Any:
    path = path.absolute()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    use_folder(path.parent)
    if re.search(rb"^\s*from \.", path.read_bytes(), re.MULTILINE):  # it must be imported as part of its package
        root = next(folder for folder in path.parents[1:] if not (folder / "__init__.py").is_file())
        use_folder(root)
        return importlib.import_module(".".join(path.relative_to(root).with_suffix("").parts))
    if "." not in path.stem and _locate(path.stem) == path:
        return importlib.import_module(path.stem)
    # The file's own name is taken, as `random.py` is.
    name = f"_everlearn_{path.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _locate(name: str) -> Path | None:
    """A module's file, found without running any module."""
    if name in sys.modules:
        file = getattr(sys.modules[name], "__file__", None)
        return Path(file) if file and Path(file).is_file() else None
    top, *inner = name.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return None
    if spec is None or not inner:
        return Path(spec.origin) if spec and spec.origin and spec.has_location else None
    stems = [Path(folder, *inner) for folder in spec.submodule_search_locations or ()]
    suffixes = ["/__init__.py", *importlib.machinery.all_suffixes()]
    return next((path for stem in stems for end in suffixes if (path := Path(f"{stem}{end}")).is_file()), None)


def _is_installed(path: Path) -> bool:
    folders = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    return "site-packages" in path.parts or str(path).startswith(tuple(folder + os.sep for folder in folders))


@lru_cache(maxsize=256)  # a worker looks for edits again and again
def _imports(module: str, is_package: bool, source: bytes) -> frozenset[str]:
    """The modules that a file may import, and the packages around them and around it."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # a broken module that is never really imported
        return frozenset()
    package = module if is_package else module.rpartition(".")[0]
    names = [module]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{base}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", "")) in _IMPORT_CALLS:
            names += [str(first.value) for first in node.args[:1] if isinstance(first, ast.Constant)]
    split = [name.split(".") for name in names]
    return frozenset(".".join(parts[: count + 1]) for parts in split for count in range(len(parts)) if parts[0])
