"""What the arrays of a file mean: its times, places, members, levels and names."""
