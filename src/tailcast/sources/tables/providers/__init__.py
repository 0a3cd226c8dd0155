"""Named providers' file layouts, converted to plain tables with declared columns."""
