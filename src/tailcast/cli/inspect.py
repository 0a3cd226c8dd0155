"""tailcast inspect"""

from typing import Annotated

from tailcast.cli.options import SOURCE, argument


def inspect(path: Annotated[str, argument("PATH", f"The data: {SOURCE}.")]) -> None:
    """Show how a file is understood, and what is in doubt."""
    import tailcast

    print(tailcast.inspect(path))
