"""The versions of tailcast and of the libraries that it runs with."""

# The build reads this line. A run from source has no installed metadata to read it from.
VERSION = "0.2.0"


def get_version(distribution: str) -> str:
    """Return the version of `distribution`: "tailcast" or the name of an installed library."""
    if distribution == "tailcast":
        return VERSION
    from importlib.metadata import version

    return version(distribution)
