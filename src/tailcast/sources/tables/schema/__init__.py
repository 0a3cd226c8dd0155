"""The role of each column: keys, times, stations, forecasts and observations."""
