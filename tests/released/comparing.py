"""What a later version gives may have more fields and other wording than a release gave, and nothing else."""

import csv
import io
import math


def losses(released, now, at=""):
    """Where `now` lacks or alters something of `released`, both being JSON."""
    if isinstance(released, dict) and isinstance(now, dict):
        for key, value in released.items():
            yield from losses(value, now[key], f"{at}.{key}") if key in now else [f"{at}.{key} is gone"]
    elif isinstance(released, list) and isinstance(now, list):
        yield from _list_losses(released, now, at)
    elif not _is_same(released, now):
        yield f"{at} was {released!r:.200}, and is {now!r:.200}"


def _list_losses(released, now, at):
    if len(released) == len(now):
        for index, pair in enumerate(zip(released, now, strict=True)):
            yield from losses(*pair, f"{at}[{index}]")
        return
    # Records such as findings may have others between them, but numbers go by their place.
    later = iter(now)
    if not all(isinstance(each, dict | str) and any(not any(losses(each, new)) for new in later) for each in released):
        yield f"{at} had {len(released)} items, and has {len(now)}"


def _is_same(released, now):
    if {type(released), type(now)} <= {int, float}:  # another processor or SciPy may round otherwise
        return math.isclose(released, now, rel_tol=1e-9, abs_tol=1e-12)
    is_prose = isinstance(released, str) and " " in released
    return isinstance(now, str) if is_prose else released == now


def table_losses(released, now):
    """Likewise for CSV, whose rows and texts must all be the same."""
    before, after = (list(csv.DictReader(io.StringIO(text))) for text in (released, now))
    if len(before) != len(after):
        yield f"it had {len(before)} rows, and has {len(after)}"
    for number, (old, new) in enumerate(zip(before, after, strict=False), 1):
        for column, cell in old.items():
            if cell != (found := new.get(column)) and not _are_close(cell, found):
                yield f"{column} of row {number} was {cell!r:.200}, and is {found!r:.200}"


def _are_close(*cells):
    try:
        return _is_same(*map(float, cells))
    except (TypeError, ValueError):
        return False
