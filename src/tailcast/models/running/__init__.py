"""Making a forecast: its starts, its initial states, and the runs or replays."""
