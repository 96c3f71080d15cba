import pytest

from tests.api.service import Service, make_certificate


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def open_service(tmp_path, certificate):
    opened = []

    def open_service(settings="", **options):
        opened.append(Service(options.pop("store", tmp_path / "store"), certificate, settings, **options))
        return opened[-1]

    yield open_service
    for service in opened:
        service.close()


@pytest.fixture
def service(open_service):
    return open_service()


@pytest.fixture
def folder(tmp_path):
    """An agent's."""
    (folder := tmp_path / "agent").mkdir()
    (folder / "mine.py").write_text("from everlearn_sdk import Agent\n\nclass Mine(Agent): ...\n")
    return folder
