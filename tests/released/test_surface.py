"""Nothing that a release made public is removed or changed, and the comparisons that say so can tell."""

import inspect

import pytest

from everlearn import __version__
from everlearn_sdk import Agent
from tests.released import surface
from tests.released.comparing import losses, table_losses
from tests.released.releases import releases


def test_this_version_has_its_fixtures():
    assert __version__ in map(str, releases()), "make them with: python -m tests.released.make"


def test_all_that_was_public_still_is(release):
    assert surface.broken(set((release.folder / "surface.txt").read_text().splitlines()), surface.surface()) == []


@pytest.mark.parametrize(
    ("later", "is_broken"),
    [
        (lambda self, kind, text, name="", more=1: None, False),
        (lambda self, kind, text="", name="": None, False),
        (lambda self, kind, text: None, True),
        (lambda self, text, kind, name="": None, True),
        (lambda self, kind, text, name="other": None, True),
        (lambda self, kind, text, *, name="": None, True),
        (lambda self, kind, text, name="", *, more: None, True),
    ],
    ids=lambda value: str(inspect.signature(value)) if callable(value) else value,
)
def test_a_signature_may_gain_and_never_lose(monkeypatch, later, is_broken):
    released = set(surface.lines_of("Agent", Agent))
    monkeypatch.setattr(Agent, "transcribe", later)
    assert bool(surface.broken(released, set(surface.lines_of("Agent", Agent)))) == is_broken


@pytest.mark.parametrize(
    ("later", "is_lost"),
    [
        ({"new": 1, "mean": 0.5 + 1e-13, "reason": "other words", "found": [{"kind": "b"}, {"kind": "a"}]}, False),
        ({"mean": 0.5001}, True),
        ({"mean": None}, True),
        ({"values": [1, None, 2]}, True),
        ({"digest": "v1:b"}, True),
        ({"found": []}, True),
        ({"found": [{}]}, True),
    ],
)
def test_results_may_gain_fields_and_never_alter_a_figure(later, is_lost):
    released = {"mean": 0.5, "values": [1, None], "digest": "v1:a", "reason": "not learned", "found": [{"kind": "a"}]}
    assert any(losses(released, released | later)) == is_lost


@pytest.mark.parametrize(
    ("later", "is_lost"), [("a,b,c\n1.0,x y,3\n", False), ("a,b\n1,x z\n", True), ("a\n1\n", True), ("a,b\n", True)]
)
def test_an_export_may_gain_columns_and_never_alter_a_cell(later, is_lost):
    assert any(table_losses("a,b\n1,x y\n", later)) == is_lost
