"""The first pass, over the truth: thresholds, normals and records."""
