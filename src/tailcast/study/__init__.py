"""Plan and run a study, and turn its sums into results."""
