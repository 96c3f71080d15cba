"""The installation's health, from Prometheus."""

from grafana_foundation_sdk.builders import common, prometheus, stat, timeseries
from grafana_foundation_sdk.builders.dashboard import Dashboard, Row, ThresholdsConfig
from grafana_foundation_sdk.models import dashboard as kinds
from grafana_foundation_sdk.models.common import BigValueGraphMode, DataSourceRef
from grafana_foundation_sdk.models.prometheus import QueryEditorMode

from dashboards.parts import chart, page, titled

_PROMETHEUS = DataSourceRef("prometheus", "${prometheus}")
_RUNNER = "{{team}} / {{study}} / {{agent}}"
_RECENT = "Of the evaluations that are running or ended in the last hour."


def _query(expression: str, number: int = 0) -> prometheus.Dataquery:
    query = prometheus.Dataquery().datasource(_PROMETHEUS).editor_mode(QueryEditorMode.CODE)
    return query.ref_id(chr(ord("A") + number)).expr(expression)


def _figure(
    title: str, description: str, expression: str, unit: str = "short", red_from: float | None = None
) -> stat.Panel:
    steps = [kinds.Threshold(None, "text")] + ([] if red_from is None else [kinds.Threshold(red_from, "red")])
    return (
        titled(stat.Panel(), title, description, width=4, height=4)
        .datasource(_PROMETHEUS)
        .with_target(_query(expression).instant())
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(BigValueGraphMode.NONE)
        .thresholds(ThresholdsConfig().mode(kinds.ThresholdsMode.ABSOLUTE).steps(steps))
        .unit(unit)
        .no_value("unknown")
    )


def _graph(title: str, description: str, unit: str, lines: dict[str, str]) -> timeseries.Panel:
    """`lines` has each expression by its legend."""
    panel = chart(titled(timeseries.Panel(), title, description, width=8)).datasource(_PROMETHEUS).unit(unit).min(0)
    for number, (legend, expression) in enumerate(lines.items()):
        panel.with_target(_query(expression, number).legend_format(legend).range())
    return panel


def _rate(by: str, counter: str) -> str:
    return f"sum by ({by}) (rate({counter}[$__rate_interval]))"


def _quantile(share: float, by: str, histogram: str) -> str:
    return f"histogram_quantile({share}, {_rate(f'le, {by}', f'{histogram}_bucket')})"


def _stored(by: str, gauge: str) -> str:
    """Each replica of the service gives the same counts."""
    return f"sum by ({by}) (max by (team, status, fault) ({gauge}))"


def _total(gauge: str) -> str:
    """With no recent evaluation it is 0, but only while the store can be read."""
    return f"sum(max by (team) ({gauge})) or 0 * (max(everlearn_database_up) == 1)"


def dashboard() -> Dashboard:
    up = {"1": kinds.ValueMappingResult("up", "green"), "0": kinds.ValueMappingResult("down", "red")}
    database = _figure("Database", "Unknown if the service can't be scraped.", "max(everlearn_database_up)")
    figures = [
        database.mappings([kinds.ValueMap(up)]),
        _figure("Scheduler's last round", "How long ago.", "min(everlearn_scheduler_tick_age_seconds)", "s", 120),
        _figure("Running stages", "Of all teams.", _total('everlearn_stages{status="running"}')),
        _figure("Queued stages", "Of all teams.", _total('everlearn_stages{status="queued"}')),
        _figure("Failed lifetimes", _RECENT, _total('everlearn_lifetimes{status="failed"}'), red_from=1),
        _figure(
            "Firing alerts",
            "Everlearn's own. The graph at the bottom names them.",
            'count(ALERTS{alertname=~"Everlearn.*", alertstate="firing"}) or vector(0)',
            red_from=1,
        ),
    ]
    own, calls = "team, study, agent", "everlearn_runner_agent_call_seconds"
    runners = [
        _graph(
            "Steps a second",
            "A runner that ends between two scrapes is missing from this row.",
            "short",
            {_RUNNER: _rate(own, "everlearn_runner_steps_total")},
        ),
        _graph(
            "Agent latency",
            "The wait for the answer to one message, which holds a step of every lane.",
            "s",
            {f"{_RUNNER}, median": _quantile(0.5, own, calls), f"{_RUNNER}, p99": _quantile(0.99, own, calls)},
        ),
        _graph(
            "Write lag",
            "The age of the oldest row that is not in the store yet.",
            "s",
            {_RUNNER: f"max by ({own}) (everlearn_runner_write_lag_seconds)"},
        ),
        _graph(
            "Runners waiting for the store",
            "They go on where they were when the database is back.",
            "short",
            {"{{team}}": "sum by (team) (everlearn_runner_store_waiting)"},
        ),
        _graph(
            "Retries and failures a minute",
            "As running runners count them. Lost attempts, beside this, misses none.",
            "short",
            {
                "{{team}}: retries": f"60 * {_rate('team', 'everlearn_runner_retries_total')}",
                "{{team}}: {{fault}} failures": f"60 * {_rate('team, fault', 'everlearn_runner_failures_total')}",
            },
        ),
        _graph(
            "Lost attempts in the last hour",
            "From the store. Interrupted ones are played again; a failed one ends its lifetime.",
            "short",
            {"{{status}}, fault {{fault}}": _stored("status, fault", "everlearn_lost_attempts")},
        ),
    ]
    queue = [
        _graph(
            "Stages by team",
            "A team's parallelism caps those that run.",
            "short",
            {"{{team}}: {{status}}": _stored("team, status", 'everlearn_stages{status=~"queued|running|failed"}')},
        ),
        _graph(
            "Oldest queued stage",
            "How long it has waited for its turn or for room.",
            "s",
            {"{{team}}": "max by (team) (everlearn_oldest_queued_stage_seconds)"},
        ),
        _graph(
            "Evaluations and lifetimes",
            _RECENT,
            "short",
            {
                f"{kind}: {{{{status}}}}": _stored("status", f"everlearn_{kind}")
                for kind in ("evaluations", "lifetimes")
            },
        ),
    ]
    service = [
        _graph(
            "Calls a second",
            "By method and status code.",
            "short",
            {"{{method}}: {{code}}": f"{_rate('method, code', 'everlearn_service_calls_total')} > 0"},
        ),
        _graph(
            "Call latency, p95",
            "Streams are left out.",
            "s",
            {"{{method}}": _quantile(0.95, "method", "everlearn_service_call_seconds")},
        ),
        _graph(
            "Alerts",
            "Those that are firing.",
            "short",
            {"{{alertname}}": 'count by (alertname) (ALERTS{alertname=~"Everlearn.*", alertstate="firing"})'},
        ),
    ]
    made = page("health", "platform health", "The service, its queue and its runners.", _PROMETHEUS)
    for figure in figures:
        made.with_panel(figure)
    for title, graphs in {"Runners": runners, "Queue": queue, "Service": service}.items():
        made.with_row(Row(title))
        for graph in graphs:
            made.with_panel(graph)
    return made.time("now-3h", "now").refresh("30s")
