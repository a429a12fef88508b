"""How a model did on its test rows."""

from __future__ import annotations

from featwright.errors import counted
from featwright.report.charts.parts import (
    ACCENT,
    GREY,
    INK,
    MUTED,
    TIP,
    Spec,
    band,
    chart,
    colours,
    layer,
    legend_height,
    name_and_label,
    only,
    quantity,
    shades,
    tip,
)
from featwright.report.counting import ChartData
from featwright.report.wording import percent

_HEIGHT = 290


def confusion(data: ChartData) -> Spec:
    """Shaded by the share of each true class, so that a small class shows as clearly as a large one."""
    labels, size = data["labels"], len(data["labels"])
    shares = [[cell / (sum(row) or 1) for cell in row] for row in data["weights" if "weights" in data else "counts"]]
    rows = [
        {"i": i, "j": j, "colour": int(i != j), "n": n, "share": shares[i][j], "text": percent(shares[i][j])}
        | {"tip": tip(f"truly {labels[i]}, predicted {labels[j]}", f"{counted(n, 'row')} of {sum(counts):,}")}
        for i, counts in enumerate(data["counts"])
        for j, n in enumerate(counts)
        if n
    ]
    few = size <= 4
    heads = {"orient": "top", "labelAngle": 0 if few else -90, "labelLimit": {"expr": f"width / {size}"} if few else 80}
    at = {"y": band("i", labels, "true", labelLimit=90), "x": band("j", labels, "predicted", **heads)}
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
        max(_HEIGHT, 90 + 28 * size),
        layer("rect", at | fill | TIP, cornerRadius=5, width={"band": 0.97}, height={"band": 0.96}),
        only(f"width / {size} > 7 * length('' + datum.n)", figures),
        *[layer("text", at | {"text": {"field": "text"}} | TIP, dy=11)] * few,
    )


def _diagonal(x: Spec, y: Spec, end: float) -> Spec:
    points = [{x["field"]: value, y["field"]: value} for value in (0, end)]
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
    x = quantity("x", "false positive rate", percent=True, domain=[0, 1])
    y = quantity("y", "true positive rate", percent=True, domain=[0, 1])
    at = {"x": x, "y": y, "color": {"value": f"var(--class{data['positive']})"} if single else colours(colour)}
    line = layer("line", at | {"order": {"field": "order"}}, strokeWidth=2.2)
    height = _HEIGHT + (0 if single else legend_height(colour))
    return chart(rows, height, _diagonal(x, y, 1), line, layer("circle", at | TIP, opacity=0.01, size=90))


def _level(y: Spec, value: float) -> Spec:
    return layer("rule", {"y": y}, color=MUTED, strokeDash=[4, 4]) | {"data": {"values": [{y["field"]: value}]}}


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
        "x": quantity("x", "recall", percent=True, domain=[0, 1]),
        "y": quantity("y", "precision", percent=True, domain=[0, 1]),
    }
    line = layer("line", at | {"order": {"field": "order"}}, color=ACCENT, strokeWidth=2.2)
    return chart(
        rows, _HEIGHT, _level(at["y"], data["base_rate"]), line, layer("circle", at | TIP, opacity=0.01, size=90)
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
    x = band("i", [f"{100 * share:.0f}" for share in data["flagged"]], "% of rows, most probable first", labelAngle=0)
    y = quantity("y", "share in the class", percent=True)
    bars = layer("bar", {"x": x, "y": y} | TIP, color=ACCENT, width={"band": 0.8}, cornerRadiusEnd=3)
    return chart(rows, _HEIGHT, bars, _level(y, data["base_rate"]))


def calibration(data: ChartData) -> Spec:
    rows = [
        {"x": predicted, "y": value, "low": low, "high": high}
        | {"tip": tip(f"predicted {percent(predicted)}", f"happened in {percent(value)} of {counted(n, 'row')}")}
        for predicted, n, value, low, high in zip(
            *(data[key] for key in ("predicted", "rows", "value", "low", "high")), strict=True
        )
    ]
    end = min(1.05 * max(*data["high"], *data["predicted"]), 1)
    x = quantity("x", "predicted probability", percent=True, domain=[0, end], nice=False)
    y = quantity("y", f"share where {data['event']}", percent=True, domain=[0, end], nice=False)
    return chart(
        rows,
        _HEIGHT,
        _diagonal(x, y, end),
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
    y, x = band("i", data["labels"]), quantity("value")
    colour = {"condition": {"test": "datum.i == 0", "value": ACCENT}, "value": GREY}
    return chart(
        rows,
        30 + 40 * len(rows),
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
