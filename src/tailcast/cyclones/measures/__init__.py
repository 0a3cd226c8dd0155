"""The statistics of position, intensity, strikes and cones."""
