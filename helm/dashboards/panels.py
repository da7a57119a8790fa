"""The few kinds of panel that the pages use, and the page around them."""

from string import ascii_uppercase
from typing import Any, NamedTuple

from grafana_foundation_sdk.builders import (
    bargauge,
    common,
    dashboard,
    prometheus,
    stat,
    statetimeline,
    table,
    timeseries,
)
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

Panel = Any  # the SDK's panel builders share their methods, but no base class
SOURCE = models.DataSourceRef(type_val="prometheus", uid="${datasource}")
TAG = "intent-worker"

# Grafana's ids of units. Money has no symbol: its currency is that of the configured prices.
COUNT, SHARE, SECONDS, MONEY = "short", "percentunit", "s", "none"
REQUEST_RATE, RATE = "reqps", "cps"


class Column(NamedTuple):
    title: str
    query: str
    unit: str


def _panel(panel: Panel, title: str, about: str, unit: str, width: int, height: int = 8) -> Panel:
    panel.title(title).description(about).datasource(SOURCE).unit(unit)
    return panel.span(width).height(height)


def _query(query: str, number: int = 0) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).expr(query).ref_id(ascii_uppercase[number])


def _colours(base: str, *steps: tuple[float, str]) -> dashboard.ThresholdsConfig:
    levels = [models.Threshold(value, colour) for value, colour in ((None, base), *steps)]
    return dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(levels)


def _last_value() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def number(title: str, about: str, unit: str, query: str, red_from: float | None = None) -> Panel:
    colours = _colours("text") if red_from is None else _colours("green", (red_from, "red"))
    return (
        _panel(stat.Panel(), title, about, unit, 4, 4)
        .with_target(_query(query).instant())
        .reduce_options(_last_value())
        .graph_mode(styles.BigValueGraphMode.NONE)
        .thresholds(colours)
    )


def graph(
    title: str,
    about: str,
    unit: str,
    lines: dict[str, str],
    *,
    stacked: bool = False,
    width: int = 12,
) -> Panel:
    """`lines` has a query for each legend."""
    legend = common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM)
    panel = _panel(timeseries.Panel(), title, about, unit, width).min(0)
    panel.legend(legend.display_mode(styles.LegendDisplayMode.LIST))
    tooltip = common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI)
    panel.tooltip(tooltip.sort(styles.SortOrder.DESCENDING))
    for index, (name, query) in enumerate(lines.items()):
        panel.with_target(_query(query, index).range().legend_format(name))
    if stacked:
        panel.stacking(common.StackingConfig().mode(styles.StackingMode.NORMAL)).fill_opacity(40)
    return panel.axis_soft_max(1) if unit == SHARE else panel


def bars(title: str, about: str, unit: str, legend: str, query: str) -> Panel:
    panel = (
        _panel(bargauge.Panel(), title, about, unit, 12)
        .with_target(_query(query).instant().legend_format(legend))
        .display_name("${__series.name}")  # or a lone bar has no name
        .reduce_options(_last_value())
        .orientation(styles.VizOrientation.HORIZONTAL)
        .display_mode(styles.BarGaugeDisplayMode.BASIC)
        .thresholds(_colours("blue"))
        .min(0)
    )
    return panel.max(1) if unit == SHARE else panel


def timeline(
    title: str, about: str, legend: str, query: str, states: dict[int, tuple[str, str]]
) -> Panel:
    """`states` has a word and a colour for each value."""
    words = {str(value): models.ValueMappingResult(*state) for value, state in states.items()}
    return (
        _panel(statetimeline.Panel(), title, about, "none", 12)
        .with_target(_query(query).range().legend_format(legend))
        .mappings([models.ValueMap(options=words)])
        .color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.FIXED))
        .merge_values(True)
    )


def grid(title: str, about: str, columns: list[Column], width: int = 24) -> Panel:
    """A row for each set of labels, which the columns' queries must share."""
    panel = _panel(table.Panel(), title, about, "none", width)
    names = {}
    for index, column in enumerate(columns):
        panel.with_target(_query(column.query, index).instant().format(PromQueryFormat.TABLE))
        field = f"Value #{ascii_uppercase[index]}" if len(columns) > 1 else "Value"
        names[field] = column.title
        panel.override_by_name(column.title, [models.DynamicConfigValue("unit", column.unit)])
    layout = {"excludeByName": {"Time": True}, "renameByName": names}
    panel.with_transformation(models.DataTransformerConfig("merge", options={}))
    return panel.with_transformation(models.DataTransformerConfig("organize", options=layout))


def linked(panel: Panel, column: str, title: str, url: str) -> Panel:
    link = models.DynamicConfigValue("links", [{"title": title, "url": url}])
    return panel.override_by_name(column, [link])


def variable(label: str, series: str, *, several: bool = True) -> dashboard.QueryVariable:
    choice = (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.NATURAL_ASC)
    )
    if several:
        # `.*` also matches series without the label, such as `namespace` outside Kubernetes.
        choice.multi(True).include_all(True).all_value(".*")
        choice.current(models.VariableOption(selected=True, text="All", value="$__all"))
    return choice


def page(
    uid: str, title: str, variables: list[dashboard.QueryVariable], rows: dict[str, list[Panel]]
) -> models.Dashboard:
    others = dashboard.DashboardLink("Pages").type(models.DashboardLinkType.DASHBOARDS).tags([TAG])
    board = (
        dashboard.Dashboard(title)
        .uid(uid)
        .tags([TAG])
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others.keep_time(True).include_vars(True))
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
        .with_variable(variable("namespace", "intent_catalog_problems"))
        .with_variable(variable("job", 'intent_catalog_problems{namespace=~"$namespace"}'))
    )
    for choice in variables:
        board.with_variable(choice)
    for heading, panels in rows.items():
        board.with_row(dashboard.Row(heading))
        for panel in panels:
            board.with_panel(panel)
    built = board.build()
    for index, placed in enumerate(built.panels or (), 1):
        placed.id_val = index
    return built
