"""Times every feature beside its fastest peer or a floor: `python -m benchmarks --help`."""
