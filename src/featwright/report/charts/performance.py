"""How a model did on its test rows."""

from __future__ import annotations

from featwright.errors import counted
from featwright.report.charts.by_target import measure
from featwright.report.charts.vega import (
    ACCENT,
    GREY,
    INK,
    MUTED,
    TIP,
    ColumnLabels,
    RowLabels,
    Spec,
    band,
    chart,
    colours,
    dashed_rule,
    layer,
    legend_height,
    name_and_label,
    number_axis,
    only,
    shades,
    text_width,
    tip,
)
from featwright.report.counting import ChartData
from featwright.report.wording import figure, percent, shortened

_HEIGHT = 290


def confusion(data: ChartData) -> Spec:
    """Shaded by the share of each true class, so that a small class shows as clearly as a large one."""
    labels, size = data["labels"], len(data["labels"])
    shares = [[cell / (sum(row) or 1) for cell in row] for row in data["weights"]]
    rows = [
        {"i": i, "j": j, "colour": int(i != j), "n": n, "share": shares[i][j], "text": percent(shares[i][j])}
        | {"tip": tip(f"truly {labels[i]}, predicted {labels[j]}", f"{counted(n, 'row')} of {sum(counts):,}")}
        for i, counts in enumerate(data["counts"])
        for j, n in enumerate(counts)
        if n
    ]
    few = size <= 4
    side, top = RowLabels(labels, "true", step=28, letters=12), ColumnLabels(labels, "predicted")
    upright = band("j", [[shortened(label, 16)] for label in labels], "predicted", orient="top", labelAngle=-90)
    at = {"y": side.axis("i"), "x": top.axis("j") if few else upright}
    digits = text_width(f"{row['n']:,}" for row in rows)
    fill = {"opacity": shades(rows, "share", 0, 1), "color": colours({"name": "", "labels": ["", ""]}, legend=False)}
    figures = layer(
        "text",
        at | {"text": {"field": "n", "format": ","}} | TIP,
        fontSize=17 if few else 11,
        fontWeight=600,
        dy=-8 * few,
    )
    return chart(
        rows,
        max(_HEIGHT, 110 + side.height),
        layer("rect", at | fill | TIP, cornerRadius=5, width={"band": 0.97}, height={"band": 0.96}),
        figures,
        *[layer("text", at | {"text": {"field": "text"}} | TIP, dy=11)] * few,
        least_width=side.width + size * (max(top.width, 1.7 * digits + 6, 46) if few else max(1.1 * digits + 4, 16)),
    )


def _diagonal(x: Spec, y: Spec) -> Spec:
    points = [{x["field"]: value, y["field"]: value} for value in x["scale"]["domain"]]
    return layer("line", {"x": x, "y": y}, color=MUTED, strokeDash=[4, 4], strokeWidth=1) | {"data": {"values": points}}


def roc(data: ChartData) -> Spec:
    colour, single = data["colour"], data["positive"] is not None
    rows = []
    for c, (label, curve) in enumerate(zip(colour["labels"], data["curves"], strict=True)):
        points = zip(curve["false_positive_rate"], curve["true_positive_rate"], curve["threshold"], strict=True)
        for order, (false, found, start) in enumerate(points):
            tooltip = tip(
                f"{name_and_label(colour['name'], label)} (area {curve['area']:.3f})",
                "" if start is None else f"from a probability of {start:.3g}",
                f"finds {percent(found)}, with {percent(false)} false alarms",
            )
            rows.append({"colour": c, "order": order, "x": round(false, 4), "y": round(found, 4), "tip": tooltip})
    x = number_axis("x", "false positive rate", percent=True, domain=[0, 1])
    y = number_axis("y", "true positive rate", percent=True, domain=[0, 1])
    at = {"x": x, "y": y, "color": {"value": f"var(--class{data['positive']})"} if single else colours(colour)}
    line = layer("line", at | {"order": {"field": "order"}}, strokeWidth=2.2)
    height = _HEIGHT + (0 if single else legend_height(colour))
    return chart(rows, height, _diagonal(x, y), line, layer("circle", at | TIP, opacity=0.01, size=90))


def precision_recall(data: ChartData) -> Spec:
    points = zip(data["recall"], data["precision"], data["threshold"], strict=True)
    rows = [
        {"order": order, "x": round(recall, 4), "y": round(precision, 4)}
        | {
            "tip": tip(
                f"from a probability of {start:.3g}", f"finds {percent(recall)}, and is right for {percent(precision)}"
            )
        }
        for order, (recall, precision, start) in enumerate(points)
    ]
    at = {
        "x": number_axis("x", "recall", percent=True, domain=[0, 1]),
        "y": number_axis("y", "precision", percent=True, domain=[0, 1]),
    }
    line = layer("line", at | {"order": {"field": "order"}}, color=ACCENT, strokeWidth=2.2)
    return chart(
        rows,
        _HEIGHT,
        dashed_rule({"y": at["y"]}, data["base_rate"]),
        line,
        layer("circle", at | TIP, opacity=0.01, size=90),
    )


def gains(data: ChartData) -> Spec:
    """A bar for each tenth of the rows, from the most probable down."""
    rows = [
        {"i": i, "y": lift * data["base_rate"]}
        | {
            "tip": tip(
                f"{lift:.2f} times the overall rate",
                f"the top {percent(flagged)} of rows hold {percent(recall)} of the class",
            )
        }
        for i, (lift, flagged, recall) in enumerate(zip(data["lift"], data["flagged"], data["recall"], strict=True))
    ]
    x = band("i", [[f"{100 * share:.0f}"] for share in data["flagged"]], "% of rows, most probable first", labelAngle=0)
    y = number_axis("y", "share in the class", percent=True)
    bars = layer("bar", {"x": x, "y": y} | TIP, color=ACCENT, width={"band": 0.8}, cornerRadiusEnd=3)
    return chart(rows, _HEIGHT, bars, dashed_rule({"y": y}, data["base_rate"]))


def calibration(data: ChartData) -> Spec:
    is_share = data["task"] != "regression"
    formatted = percent if is_share else figure
    rows: list[Spec] = [
        {"x": predicted, "y": value, "low": low, "high": high}
        | {"tip": tip(f"predicted {formatted(predicted)}", f"observed {formatted(value)} in {counted(n, 'row')}")}
        for predicted, n, value, low, high in sorted(
            zip(*(data[key] for key in ("predicted", "rows", "value", "low", "high")), strict=True)
        )
    ]
    shown = [number for row in rows for key in ("x", "y", "low", "high") if (number := row[key]) is not None]
    domain = [0, min(1.05 * max(shown), 1)] if is_share else [min(shown), max(shown)]
    scale: Spec = {"domain": domain, "nice": False, "zero": False}
    x = number_axis("x", "predicted probability" if is_share else "mean prediction", percent=is_share, **scale)
    y = number_axis("y", measure(data), percent=is_share, **scale)
    return chart(
        rows,
        _HEIGHT,
        _diagonal(x, y),
        layer("rule", {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}} | TIP, color=ACCENT, opacity=0.6),
        layer("line", {"x": x, "y": y}, color=ACCENT, strokeWidth=1.5),
        layer("circle", {"x": x, "y": y} | TIP, color=ACCENT, opacity=1, size=56),
    )


def scores(data: ChartData) -> Spec:
    """The first is the run's own, which has an interval."""
    rows = [
        {"i": i, "value": value, "text": text, "tip": tip(label, f"{data['title']} {text}")}
        for i, (label, value, text) in enumerate(
            zip(*(data[key] for key in ("labels", "values", "texts")), strict=True)
        )
    ]
    low, high = data["interval"]
    rows[0] |= {"low": low, "high": high}
    y, x = RowLabels(data["labels"], letters=14).axis("i"), number_axis("value", data["title"])
    colour = {"condition": {"test": "datum.i == 0", "value": ACCENT}, "value": GREY}
    return chart(
        rows,
        48 + 40 * len(rows),
        layer("bar", {"y": y, "x": x, "color": colour} | TIP, height={"band": 0.66}, cornerRadiusEnd=4),
        *[
            only(
                "datum.i == 0",
                layer("rule", {"y": y, "x": x | {"field": "low"}, "x2": {"field": "high"}}, color=INK, strokeWidth=1.5),
            )
        ]
        * (low is not None),
        layer(
            "text", {"y": y, "x": {"value": "width"}, "text": {"field": "text"}}, align="left", dx=10, fontWeight=600
        ),
    )
