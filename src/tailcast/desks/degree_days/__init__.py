"""The degree-day desk."""
