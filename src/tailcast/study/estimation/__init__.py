"""From sums to tables of scores, intervals and differences."""
