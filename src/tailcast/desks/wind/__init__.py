"""The wind-power desk."""
