"""Saved recipes of earlier formats, rewritten as the next one holds them."""

from __future__ import annotations

from typing import Any

# Format 1 kept, beside the plan, how the training file had written the columns that the reader converted.
_FORMAT_OF_FORM: dict[str, dict[str, Any]] = {
    ".": {"decimal": ".", "grouped": True},
    ",": {"decimal": ","},
    "from dmy": {"date_order": "dmy"},
    "from mdy": {"date_order": "mdy"},
}
_LEARN_FROM_TARGET = {"TargetEncode", "LinearScore", "LocalTarget"}


def from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    origin = content.pop("origin", {})
    for node in content["nodes"]:
        if "input" in node:
            form = origin.get("forms", {}).get(node["input"])
            node["format"] = {"zone": node.pop("zone", None), **(_FORMAT_OF_FORM[form] if form else {})}
        elif node.get("step") in _LEARN_FROM_TARGET:
            node["from_target"] = True
    for remark in content["remarks"]:
        remark["texts"] = remark.pop("said")
    return content | {"encoded_target": origin.get("encoded_target")}
