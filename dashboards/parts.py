"""What every dashboard is put together from."""

from typing import TypeVar

from grafana_foundation_sdk.builders import barchart, common, stat, table, timeseries, trend
from grafana_foundation_sdk.builders.dashboard import Dashboard, DashboardLink, DatasourceVariable, FieldColor
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models.dashboard import DashboardLinkType, DynamicConfigValue, FieldColorModeId

TAG = "everlearn"
_Panel = TypeVar("_Panel", barchart.Panel, stat.Panel, table.Panel, timeseries.Panel, trend.Panel)
_Chart = TypeVar("_Chart", barchart.Panel, timeseries.Panel, trend.Panel)


def page(uid: str, title: str, description: str, source: kinds.DataSourceRef) -> Dashboard:
    """`source` names a variable as its uid, so the dashboard can be imported into any Grafana as it is."""
    assert source.uid is not None
    assert source.type_val is not None
    others = DashboardLink("Everlearn").type(DashboardLinkType.DASHBOARDS).tags([TAG]).include_vars(True)
    return (
        Dashboard(f"Everlearn: {title}")
        .uid(f"everlearn-{uid}")
        .description(description)
        .tags([TAG])
        .link(others)
        .with_variable(DatasourceVariable(source.uid.strip("${}")).label("Data source").type(source.type_val))
    )


def titled(panel: _Panel, title: str, description: str, width: int, height: int = 8) -> _Panel:
    """Widths are in 24ths, and those of a line must add up to 24."""
    return panel.title(title).description(description).span(width).height(height)


def chart(panel: _Chart) -> _Chart:
    """The SDK's defaults hide the legend and leave out the colours."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(kinds.LegendDisplayMode.LIST)
    return (
        panel.legend(legend.placement(kinds.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(kinds.TooltipDisplayMode.MULTI).sort(kinds.SortOrder.NONE))
        .color_scheme(FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC))
    )


def settings(color: str | None = None, unit: str | None = None, **custom: object) -> list[DynamicConfigValue]:
    """The properties of a field's override. `custom` has the panel's own, by Grafana's names."""
    shared = {"color": color and {"mode": "fixed", "fixedColor": color}, "unit": unit}
    given = {key: value for key, value in shared.items() if value} | {f"custom.{k}": v for k, v in custom.items()}
    return [DynamicConfigValue(key, value) for key, value in given.items()]
