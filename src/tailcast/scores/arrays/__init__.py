"""The metrics as functions of plain NumPy and xarray arrays."""
