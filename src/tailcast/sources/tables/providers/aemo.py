"""AEMO's market data, whose SETTLEMENTDATE ends each interval and is in UTC+10 all year."""

from dataclasses import replace

from tailcast.sources.tables.table import Table


def is_aemo(table: Table) -> bool:
    """Return whether `table` has AEMO's times. Elexon's `settlementDate` has a period beside it."""
    if not (column := table.find("SETTLEMENTDATE")) or table.find("settlement_period"):
        return False
    has_aemo_names = column == "SETTLEMENTDATE" or table.find("RRP", "REGIONID", "DUID")
    return bool(has_aemo_names) and any(":" in text for text in table.get_labels(column)[1][:5])


def convert_aemo(table: Table) -> Table:
    """Annotate SETTLEMENTDATE with its edge, and its zone unless the header or override has one."""
    column = table.find("SETTLEMENTDATE") or ""
    default_zone = "" if "timezone" in table.request.overrides else "UTC+10"
    annotation = f"end; {table.units.get(column) or default_zone}"
    notes = (*table.notes, "Read as AEMO's market data.")
    return replace(table, units={**table.units, column: annotation}, notes=notes, cache={})
