"""Brings the records of releases 0.1.0 and 0.2.0 up to date, for the tables and the report."""

from fcmseg.brain.findings import volumes_row
from fcmseg.colors import hex_colors
from fcmseg.outputs.record import Record
from fcmseg.palette import label_colors


def upgraded(record: Record) -> Record:
    """Those releases knew tissues by their names, and kept their volumes in a field of its own."""
    names, volumes = [row["name"] for row in record["classes"]], record.get("volumes_ml") or {}
    is_scan = record["method"] == "mri"
    return {
        "colors": hex_colors(label_colors(names)[1 : len(names) + 1]),
        "own_scale": is_scan,
        "tables": {"volumes": [volumes_row(volumes)]} if volumes or is_scan else {},
    } | record
