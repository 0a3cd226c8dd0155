"""Simulated inputs. A function whose first argument is a folder fills it, once."""
