import pytest

from tests.released.releases import releases


@pytest.fixture(scope="session", params=releases(), ids=str)
def release(request):
    return request.param


@pytest.fixture
def lab(lab, release, monkeypatch):
    """The working folder, with a copy of the release's store and files."""
    release.unpack(lab.folder)
    monkeypatch.chdir(lab.folder)
    monkeypatch.delenv("EVERLEARN_STORE", raising=False)
    return lab
