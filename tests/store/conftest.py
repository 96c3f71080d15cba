import contextlib

import pytest

from everlearn_db import Store, metadata
from tests.store.databases import as_role, execute, new_database, new_role
from tests.store.playing import with_run
from tests.store.proxy import Proxy


@pytest.fixture(scope="session")
def _timescale():
    with new_database() as url:
        Store(url).close()
        yield url


@pytest.fixture(scope="session")
def _postgres():
    """Without TimescaleDB: the role is no superuser, and a schema that the extension needs is taken."""
    with new_role() as role, new_database() as url:
        execute(url, f"GRANT ALL ON SCHEMA public TO {role}")
        execute(url, f"GRANT CREATE ON DATABASE {url.rpartition('/')[2].partition('?')[0]} TO {role}")
        execute(url, "CREATE SCHEMA _timescaledb_catalog")
        Store(as_role(url, role)).close()
        yield as_role(url, role)


def _emptied(url):
    """Much quicker than a new database."""
    names = [table.name for table in reversed(metadata.sorted_tables) if table.name != "identity"]
    execute(url, "; ".join(f"DELETE FROM {name}" for name in names))
    return url


@pytest.fixture
def timescale(_timescale):
    return _emptied(_timescale)


@pytest.fixture
def postgres(_postgres):
    return _emptied(_postgres)


@pytest.fixture
def sqlite(tmp_path):
    return str(tmp_path / "a 100% odd?name")


@pytest.fixture(params=["sqlite", "timescale", "postgres"])
def location(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def store(location):
    """With a study and a run of it."""
    with contextlib.closing(Store(location)) as store:
        yield with_run(store)


@pytest.fixture
def proxy(timescale):
    with contextlib.closing(Proxy(timescale)) as proxy:
        yield proxy
