"""Variables, units, times, places and events: frozen values that every other layer shares."""
