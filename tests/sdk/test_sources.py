"""The digest of an agent's source follows its imports and nothing else."""

import sys

import pytest

from everlearn_sdk import sources
from everlearn_sdk.host import Host
from everlearn_sdk.workspace import WorkspaceAgent

FILES = {
    "zoo_agent.py": "import numpy, zoo.near\ndef act():\n    import zoo_lazy\n    __import__('zoo_named')\n",
    "zoo/__init__.py": "",
    "zoo/near.py": "from . import far\nfrom .deep.inner import name\n",
    "zoo/far.py": "",
    "zoo/deep/inner.py": "name = 1\n",
    "zoo_lazy.py": "raise SystemExit('found, but never run')\n",
    "zoo_named.py": "",
    "zoo/unused.py": "",
}


@pytest.fixture
def zoo(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    for name in [name for name in sys.modules if name.startswith("zoo")]:
        del sys.modules[name]


@pytest.mark.parametrize("name", FILES)
def test_an_edit_changes_the_digest_if_the_file_is_imported(zoo, name):
    _, module = sources.load(f"{zoo}/zoo_agent.py:act")
    before = sources.source_digest(module)
    (zoo / name).write_text(FILES[name] + "# edited\n")
    assert (sources.source_digest(module) == before) == (name == "zoo/unused.py")


def test_a_base_class_of_the_sdk_counts_by_its_version_and_not_by_its_source(zoo, monkeypatch):
    text = "from everlearn_sdk.workspace import WorkspaceAgent\nclass Mine(WorkspaceAgent):\n    version = 'mine'\n"
    (zoo / "zoo_heir.py").write_text(text)

    def digest():
        return Host(*sources.load(f"{zoo}/zoo_heir.py:Mine")).describe(None).source_digest

    before = digest()
    monkeypatch.setattr(sys.modules[WorkspaceAgent.__module__], "__file__", str(zoo / "zoo_lazy.py"))
    assert digest() == before
    monkeypatch.setattr(WorkspaceAgent, "version", "another")
    assert digest() != before


def test_a_file_with_relative_imports_is_loaded_as_part_of_its_package(zoo):
    assert sources.load(f"{zoo}/zoo/near.py:name") == (1, "zoo.near")


def test_a_file_named_like_a_library_is_the_one_that_is_loaded(zoo):
    (zoo / "random.py").write_text("mine = 7\n")
    assert sources.load(f"{zoo}/random.py:mine")[0] == 7


@pytest.mark.parametrize(
    ("name", "given", "fitted"),
    [
        ("count", 5.0, 5),
        ("count", "20", 20),
        ("start", 1000, 1000.0),
        ("start", "0.8", 0.8),
        ("start", "auto", "auto"),
        ("level", 2.0, 2.0),
        ("slips", "False", False),
        ("other", "1", "1"),
    ],
)
def test_a_value_takes_the_type_that_its_parameter_declares(name, given, fitted):
    def make(count: int, start=0.0, level=0, slips=True, other=None):
        pass

    assert repr(sources.fit_params(make, {name: given})) == repr({name: fitted})


def test_a_builtins_file_counts_where_a_study_names_it_as_a_class(monkeypatch, tmp_path):
    module = "everlearn.agents.tabular"

    def digests(text):
        (tmp_path / "edited.py").write_text(text)
        base = type("Base", (), {"__module__": module, "version": "1"})
        return sources.class_digest(module, [base]), sources.class_digest("everlearn_sdk.llm", [base])

    monkeypatch.setattr(sources, "_locate", lambda name: tmp_path / "edited.py")
    assert [one == other for one, other in zip(digests("a = 1"), digests("a = 2"), strict=True)] == [False, True]
