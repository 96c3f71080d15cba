import gzip
import io
import os
import shutil
import subprocess
import sys
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from everlearn_sdk.bundles import BundleError, CutShortError, inspect, pack, unpack
from tests.sdk.archives import archive

LIMIT = 1 << 20
AGENT = b"from everlearn_sdk import Agent\nclass Mine(Agent): ...\n"
ENTRY = "mine.py:Mine"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def packed(folder, **options):
    pack(folder, file := io.BytesIO(), LIMIT, **options)
    return file


def inspected(members, entry=ENTRY):
    return inspect(io.BytesIO(archive(members)), LIMIT, entry)


def test_a_bundle_depends_only_on_names_contents_and_what_is_executable(tmp_path):
    files = {"mine.py": AGENT, "données/" + "long " * 40: b"\0\1", "run.sh": b"echo"}
    one, other = write(tmp_path / "one", files), write(tmp_path / "other", dict(reversed(files.items())))
    os.utime(other / "mine.py", (0, 1_000_000))
    (other / "mine.py").chmod(0o600)
    assert packed(one).getvalue() == packed(other).getvalue()
    assert packed(one).getvalue()[3:8] == bytes(5)  # gzip's header has no name and no time
    (one / "run.sh").chmod(0o4700)
    (one / "empty").mkdir()
    assert unpack(packed(one), out := tmp_path / "out", LIMIT, ENTRY).files == tuple(sorted(files))
    assert {name: (out / name).read_bytes() for name in files} == files
    assert [(out / name).stat().st_mode & 0o7777 for name in ("mine.py", "run.sh")] == [0o644, 0o755]
    assert (out / "empty").is_dir()


def test_clutter_and_what_is_listed_stay_out(tmp_path):
    clutter = [".env", ".git/config", "a/__pycache__/b.pyc", "env/pyvenv.cfg", "env/lib/a.py", "kept/everlearn.db"]
    listed = ["run.log", "a/run.log", "data/x", "top.txt", "a/b/c/w.pt", "out/x", "notes/x"]
    kept = ["mine.py", "a/top.txt", "a/data", "keep.log", ".settings", "w.pt"]
    patterns = "# a comment\r\n*.log\r\n!keep.log\r\ndata/\r\n/top.txt \r\na\\**\\*.pt\r\n!.settings\r\n"
    write(tmp_path, dict.fromkeys(clutter + listed + kept, AGENT) | {".everlearnignore": patterns.encode("utf-16")})
    os.mkfifo(tmp_path / "pipe")
    file = packed(tmp_path, leave_out=[tmp_path / "out", "notes"])
    assert inspect(file, LIMIT, ENTRY).files == tuple(sorted(kept))


def test_links_are_followed_only_within_the_folder(tmp_path):
    folder = write(tmp_path / "agent", {"mine.py": AGENT, "a/b": b""})
    (folder / "also").symlink_to("a")
    assert inspect(packed(folder), LIMIT).files == ("a/b", "also/b", "mine.py")
    for target, cause in [(write(tmp_path, {"key": b""}) / "key", "out of the"), ("..", "circular"), ("no", "broken")]:
        (link := folder / "a" / "link").symlink_to(target)
        with pytest.raises(BundleError, match=f'"a/link" is a .*{cause}'):
            packed(folder)
        link.unlink()


def test_a_folder_that_is_too_much_is_refused_unread(tmp_path, monkeypatch):
    write(tmp_path, {"mine.py": AGENT, "data/set": b""})
    os.truncate(tmp_path / "data/set", 1 << 36)
    with pytest.raises(BundleError, match=r'65,536 MB in "data"; .* \.everlearnignore'):
        packed(tmp_path)
    monkeypatch.setattr("everlearn_sdk.bundles.packing.MAX_MEMBERS", 2)
    with pytest.raises(BundleError, match="more than 2 files"):
        packed(tmp_path)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ([("../beside", b"x")], "leads out"),
        ([("a/../../beside", b"x")], "leads out"),
        ([("TMP/beside", b"x")], "leads out"),
        ([("a", {"pax_headers": {"path": "../beside"}})], "leads out"),
        ([("..\\beside", b"x")], "backslash"),
        ([("a", {"type": tarfile.SYMTYPE, "linkname": ".."}), ("a/beside", b"x")], "is a link"),
        ([("a", {"type": tarfile.LNKTYPE, "linkname": "../beside"})], "is a link"),
        ([("a", {"type": tarfile.CHRTYPE})], "not a plain file"),
        ([("a", {"type": tarfile.FIFOTYPE})], "not a plain file"),
        ([("./mine.py", b"x")], "twice"),
        ([("mine.py/a", b"x")], "both a file and a folder"),
        ([("a/b", b"x"), ("a", b"x")], "both a file and a folder"),
        ([("a" * 300, b"x")], "too long"),
        ([("a", {"pax_headers": {"comment": "x" * 100_000}})], "header is too long"),
        ([("a", bytes(LIMIT // 2)), ("b", bytes(LIMIT // 2))], "unpacked, .* over the limit"),
        ([(f"{number}/" + "a/" * 9, {"type": tarfile.DIRTYPE}) for number in range(11)], "more than 100 files"),
        ([("requirements.txt", b"-e .")], "editable"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsafe_bundle_is_refused_and_leaves_nothing(tmp_path, monkeypatch, members, cause):
    monkeypatch.setattr("everlearn_sdk.bundles.reading.MAX_MEMBERS", 100)
    members = [(name.replace("TMP", str(tmp_path)), content) for name, content in members]
    file = io.BytesIO(archive([("mine.py", AGENT), *members]))
    with pytest.raises(BundleError, match=cause):
        inspect(file, LIMIT, ENTRY)
    with pytest.raises(BundleError, match=cause):
        unpack(file, tmp_path / "out", LIMIT, ENTRY)
    assert list(tmp_path.iterdir()) == []


def test_a_bundle_that_lacks_any_of_its_end_is_cut_short():
    data = archive({"mine.py": AGENT, "other": os.urandom(100)})
    for size in (0, *range(2, len(data))):
        with pytest.raises(CutShortError):
            inspect(io.BytesIO(data[:size]), LIMIT, ENTRY)


@settings(max_examples=100, deadline=None, database=None, derandomize=True)
@given(st.integers(0, 3071), st.integers(0, 255))
def test_a_damaged_tar_is_refused_or_keeps_all_its_files(at, byte):
    tar = bytearray(gzip.decompress(archive({"mine.py": AGENT, "é": b"x"})))
    tar[at] = byte
    try:
        assert len(inspect(io.BytesIO(gzip.compress(tar, 1)), LIMIT, ENTRY).files) == 2
    except BundleError:
        return


def test_the_tar_command_makes_a_bundle_too(tmp_path):
    if not shutil.which("tar"):
        pytest.skip("there is no tar")
    data = subprocess.check_output(["tar", "czf", "-", "."], cwd=write(tmp_path, {"mine.py": AGENT, "a" * 200: b""}))
    assert inspect(io.BytesIO(data), LIMIT).entry == ENTRY


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_requirements_are_read_as_people_save_them(encoding):
    lines = ["numpy >= 1.26, <3  # déjà vu", "", " a[b,c]==1.*\t; python_version > '3.8'", "b==1 \\"]
    lines += ["    --hash=sha256:ab \\", "    --hash=sha256:cd", "    # via a", ".\\my wheels\\c-1-py3-none-any.whl"]
    files = {"mine.py": AGENT, "my wheels/c-1-py3-none-any.whl": b""}
    assert inspected(files | {"requirements.txt": "\r\n".join(lines).encode(encoding)}).requirements == (
        "numpy >= 1.26, <3",
        "a[b,c]==1.* ; python_version > '3.8'",
        "b==1 --hash=sha256:ab --hash=sha256:cd",
        "./my wheels/c-1-py3-none-any.whl",
    )


def test_requirements_name_no_other_source():
    for line, cause in [
        ("--index-url https://me:hunter2@index.test/simple", "options"),
        ("-f wheels", "options"),
        ("-r other.txt", "copy its lines"),
        ("-e .", "editable"),
        ("git+https://git.test/a.git", "URLs"),
        ("a @ file:///a.whl", "URLs"),
        ("./package", "from source"),
        ("a-1.0.tar.gz", "from source"),
        ("../a-1-py3-none-any.whl", "leads out"),
        ("wheels/a-1-py3-none-any.whl", "no such wheel"),
        ("a --config-settings=b", "not a requirement"),
        ("a; os_name == 'posix' --no-binary a", "not a requirement"),
        ("a==${VERSION}", "not a requirement"),
        ("numpy=1.26", "not a requirement"),
    ]:
        with pytest.raises(BundleError, match=f"^requirements.txt:2: .*{cause}") as caught:
            inspected({"mine.py": AGENT, "requirements.txt": f"numpy\n{line}\n".encode()})
        assert "hunter2" not in str(caught.value)


def test_the_only_agent_is_found_without_running_anything():
    others = {"other.py": b"from crew import Agent\nclass Helper(Agent): ...", "old.py": b"print 'class'"}
    for source in [
        "raise SystemExit\nimport everlearn_sdk as sdk\nclass Mine(Mixin, sdk.Agent): ...",
        "from everlearn_sdk.agent import Agent as Base\nclass Mine(Base): ...",
        "\ufefffrom everlearn_sdk import *\r\nclass Mine(Agent): ...",
        "from everlearn.agents.dqn import DQNAgent\nclass Mine(DQNAgent): ...",
    ]:
        assert inspected(others | {"a/mine.py": source.encode()}, None).entry == "a/mine.py:Mine"
    for files, cause in [
        (others, "found no subclass"),
        ({"mine.py": AGENT, "b.py": b"import mine\nclass B(mine.Mine): ..."}, '2 agents.*"b.py:B", "mine.py:Mine"'),
        ({"mine.py": AGENT, "b.py": AGENT + b"def"}, '"b.py" has a syntax error at line 3'),
    ]:
        with pytest.raises(BundleError, match=cause):
            inspected(files, None)


def test_an_entry_is_checked():
    files = {"src/mine.py": AGENT}
    for entry in ("src.mine:Mine", "src/mine.py:Mine"):
        assert inspected(files, entry).entry == entry
    assert inspected(files | {"requirements.txt": b"far"}, "far:Theirs").entry == "far:Theirs"
    for entry, cause in [
        ("mine.py:Mine", 'did you mean "src/mine.py"'),
        ("src/mine.py:Mien", 'did you mean "Mine"'),
        ("far:Theirs", 'no module "far"'),
        ("src/mine.py", "must look like"),
        ("../mine.py:Mine", "leads out"),
    ]:
        with pytest.raises(BundleError, match=cause):
            inspected(files, entry)


def test_an_agent_loads_neither_bundles_nor_the_client():
    code = "import sys, everlearn_sdk.__main__; print(*sys.modules); from everlearn_sdk import *; Client"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"everlearn_sdk.client", "everlearn_sdk.bundles", "everlearn_sdk.v1.platform_pb2"} & set(loaded)
