"""Bring the header of a file in an earlier format up to date. Its arrays are read as they are."""

from __future__ import annotations

from fastmetrics._summaries.kind import Json


def migrated(header: Json) -> Json:
    header = {"flatten": False, "ignore_label": None, **header}
    return _from_version_1(header) if header["version"] == 1 else header


def _from_version_1(old: Json) -> Json:
    """Version 1 has no users' metrics, and spreads each summary over "overall", "groups", "ranked" and "facts"."""
    header: Json = {**old, "version": 2, "user_metrics": {}, "y_pred_is": None, "keep": []}
    if not old["rows"]:
        return header
    facts, groups = old["facts"], old["groups"]
    header["schema"] = {
        "layout": facts["layout"],
        "binary_labels": facts["seen"],
        "column_classes": facts["classes"],
    }
    header["group_rows"] = groups.get("rows")
    merged = {name: {"overall": entry, "groups": groups.get(name)} for name, entry in old["overall"].items()}
    stored = {
        name: {"chunks": chunks, "score_dtype": facts["score_dtype"], "huge_scores": facts["huge_scores"]}
        for name, chunks in old["ranked"].items()
    }
    header["summaries"] = merged | stored
    return header
