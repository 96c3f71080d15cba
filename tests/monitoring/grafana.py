"""Runs the committed dashboards' queries as Grafana would send them, since no Grafana runs in the tests."""

import json
import re
from datetime import UTC, datetime, timedelta

import psycopg2
import yaml

from tests.harness import ROOT

CHART = ROOT / "charts/everlearn"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(CHART.glob("dashboards/*.json"))}
RULES = [
    rule for group in yaml.safe_load((CHART / "rules/everlearn.yaml").read_text())["groups"] for rule in group["rules"]
]


def promql():
    """Every expression of the panels and the rules."""
    panels = (panel for dashboard in DASHBOARDS.values() for panel in dashboard["panels"])
    found = [target["expr"] for panel in panels for target in panel.get("targets", ()) if "expr" in target]
    return [text.replace("$__rate_interval", "1m") for text in found] + [rule["expr"] for rule in RULES]


def metric_names(expression):
    return set(re.findall(r"\beverlearn_\w+", expression))


def _sqlstring(value):
    """The backslash is Grafana's, and wrong for PostgreSQL."""
    values = value if isinstance(value, list) else [value]
    return ",".join("'" + each.replace("'", "''").replace('"', '\\"') + "'" for each in values)


class Page:
    """A dashboard as someone has opened it. `chosen` gives variables by the text of their options."""

    def __init__(self, url, name, since=timedelta(hours=1), until=timedelta(hours=-1), **chosen):
        self._dashboard = DASHBOARDS[f"everlearn-{name}"]
        self._connection = psycopg2.connect(url)
        self._connection.autocommit = True
        self._from, self._to = (f"'{(datetime.now(UTC) - ago).isoformat()}'" for ago in (since, until))
        self.panels = {panel["title"]: panel for panel in self._dashboard["panels"] if panel["type"] != "row"}
        self.options, self.values = {}, {}
        for variable in self._dashboard["templating"]["list"]:
            if variable["type"] != "datasource":
                self._choose(variable, chosen.pop(variable["name"], None))
        assert not chosen

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._connection.close()

    def _choose(self, variable, text):
        if variable["type"] == "custom":
            options = {each: each for each in variable["query"].split(",")}
        else:
            rows = self.run(variable["query"])
            options = dict((row["__text"], row["__value"]) if "__text" in row else (*row.values(),) * 2 for row in rows)
        self.options[variable["name"]] = list(options)
        if variable["multi"]:
            self.values[variable["name"]] = [options[each] for each in text or options]
        else:
            text = text or variable.get("current", {}).get("text") or next(iter(options), None)
            self.values[variable["name"]] = options[text] if text else ""

    def expand(self, query):
        """The browser replaces variables, and then the server replaces macros, even inside strings."""
        assert not re.search(r"\$(?!__|\{\w+:sqlstring\})", query), "a variable is not quoted"
        query = re.sub(r"\$\{(\w+):sqlstring\}", lambda found: _sqlstring(self.values[found[1]]), query)
        macros = {
            "__timeFrom": lambda _: self._from,
            "__timeTo": lambda _: self._to,
            "__timeFilter": lambda column: f"{column} BETWEEN {self._from} AND {self._to}",
            "__timeGroupAlias": lambda column, seconds: (
                f'floor(extract(epoch from {column})/{seconds[:-1]})*{seconds[:-1]} AS "time"'
            ),
        }
        query = query.replace("$__interval", "5s")
        return re.sub(r"\$(\w+)\(([^)]*)\)", lambda found: macros[found[1]](*re.split(", *", found[2])), query)

    def run(self, query, prefix=""):
        with self._connection.cursor() as cursor:
            cursor.execute(prefix + self.expand(query))
            names = [column.name for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def columns(self, title):
        with self._connection.cursor() as cursor:
            cursor.execute(self.expand(self.queries[title]))
            return [column.name for column in cursor.description]

    @property
    def queries(self):
        """Of the panels and the annotations, by their titles."""
        annotations = self._dashboard.get("annotations", {}).get("list", ())
        found = {title: panel["targets"][0]["rawSql"] for title, panel in self.panels.items()}
        return found | {each["name"]: each["target"]["rawSql"] for each in annotations}

    def __getitem__(self, title):
        return self.run(self.queries[title])

    def table(self, title, *columns):
        return [tuple(row[column] for column in columns) for row in self[title]]
