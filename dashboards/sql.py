"""Queries of the views in the schema `results`, and the variables that choose a study.

No name that a user chose goes into a query. Grafana's `:sqlstring` puts a backslash before each double quote, which
PostgreSQL keeps, and Grafana looks for macros inside strings too. So a study is chosen by its id and an agent by its
name in hexadecimal. They are still quoted, since a link can set a variable to anything.
"""

import inspect
from typing import Literal

from grafana_foundation_sdk.builders import table
from grafana_foundation_sdk.builders.dashboard import Dashboard, QueryVariable
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models.common import DataSourceRef
from grafana_foundation_sdk.models.dashboard import VariableRefresh

from dashboards.parts import page, titled

STORE = DataSourceRef("grafana-postgresql-datasource", "${store}")
TEAM = "${team:sqlstring}"
# A variable is empty while its query finds nothing, as in a new installation.
STUDY = "nullif(${study:sqlstring}, '')::bigint"


class Sql(Dataquery, Builder[Dataquery]):
    """The SDK has no query for PostgreSQL."""

    def __init__(self, text: str, shape: Literal["table", "time_series"] = "table") -> None:
        self._text, self._shape = inspect.cleandoc(text), shape

    def build(self) -> Dataquery:
        return self

    def to_json(self) -> dict[str, object]:
        fixed = {"refId": "A", "datasource": STORE, "editorMode": "code", "rawQuery": True}
        return {**fixed, "format": self._shape, "rawSql": self._text}


def literal(text: str) -> str:
    """For the generator's own words."""
    return "'" + text.replace("'", "''") + "'"


def variable(name: str, query: str) -> QueryVariable:
    # Refreshing with the time range is what lets a new study appear in a dashboard that is open.
    made = QueryVariable(name).label(name.capitalize()).datasource(STORE).query(inspect.cleandoc(query))
    return made.refresh(VariableRefresh.ON_TIME_RANGE_CHANGED).allow_custom_value(False)


def listing(title: str, description: str, query: str, width: int = 24, height: int = 8) -> table.Panel:
    panel = titled(table.Panel(), title, description, width, height)
    return panel.datasource(STORE).with_target(Sql(query)).no_value("–").inspect(True)


def study_page(uid: str, title: str, description: str) -> Dashboard:
    teams = "SELECT team FROM results.studies UNION SELECT team FROM results.evaluations ORDER BY team"
    studies = f"""
        SELECT name || ' (revision ' || revision || ')' AS __text, study_id::text AS __value
        FROM results.studies
        WHERE team = {TEAM}
        ORDER BY study_id DESC"""
    dashboard = page(uid, title, description, STORE)
    return dashboard.with_variable(variable("team", teams)).with_variable(variable("study", studies))
