"""The one exception that means "the input is at fault, and here is what to do"."""

import re
import shlex
import sys
from importlib.util import find_spec

_CUDA = ". On Linux that brings gigabytes of CUDA; docs/install.md has a smaller way."


class InputError(ValueError):
    """Bad input. The message names the file, the cause and the remedy.

    Commands print it without a traceback, and exit with status 2.

    Examples:
        >>> import tailcast
        >>> try:
        ...     tailcast.open("absent.nc")
        ... except tailcast.InputError as error:
        ...     print(error)
        absent.nc does not exist. Check the path.
    """


def missing_extra(extra: str, purpose: str) -> InputError:
    """With a command that works for this very Python, whether or not there is a checkout."""
    from importlib.metadata import PackageNotFoundError, requires

    try:
        listed = "\n".join(requires("tailcast") or ())
    except PackageNotFoundError:  # A run from source: only pyproject.toml lists the packages.
        return InputError(
            f"{purpose} needs the '{extra}' extra. Install the packages that pyproject.toml "
            f"lists for it (or, in a tailcast checkout: pip install '.[{extra}]')"
        )
    packages = re.findall(rf"^(.+?) *; *extra == ['\"]{extra}['\"]$", listed, re.MULTILINE)
    pip, uv = [sys.executable, "-m", "pip", "install"], ["uv", "pip", "install", "--python"]
    installer = pip if find_spec("pip") else [*uv, sys.executable]
    size = _CUDA if extra == "models" else ""
    return InputError(
        f"{purpose} needs the '{extra}' extra. Run: {shlex.join([*installer, *packages])} "
        f"(or, in a tailcast checkout: pip install '.[{extra}]'){size}"
    )
