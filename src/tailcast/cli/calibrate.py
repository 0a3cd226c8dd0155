"""tailcast calibrate"""

from pathlib import Path
from typing import Annotated

from tailcast.cli.options import SOURCE, Leads, Product, Truth, Variables, argument, option
from tailcast.cli.terminal import given, progress_bar, tell
from tailcast.errors import InputError


def calibrate(
    forecast: Annotated[str, argument("PATH", f"The forecast: {SOURCE}, as in 'table.csv#m*'.")],
    output: Product,
    truth: Truth = None,
    save_fit: Annotated[
        Path | None, option("FILE", "Keep the correction, to use with --fit.")
    ] = None,
    fit: Annotated[
        Path | None, option("FILE", "Apply a saved correction, in place of --truth.")
    ] = None,
    variables: Variables = None,
    leads: Leads = None,
    members: Annotated[
        int | None, option("N", "Members to write.", default="the ensemble's, else 50")
    ] = None,
    bounds: Annotated[
        str | None,
        option("LOW,HIGH", "The possible values, as in 0,1 or 0,inf.", default="the variable's"),
    ] = None,
    warm_up: Annotated[
        int | None, option("N", "Observations to learn from before writing.", default="20")
    ] = None,
    observation_delay: Annotated[
        str | None,
        option("DURATION", "How late observations arrive.", default="0h"),
    ] = None,
) -> None:
    """Turn a forecast into a calibrated ensemble.

    It learns from past errors, and only from observations that were known at each start.
    """
    settings = given(locals())
    import tailcast

    if bounds is not None:
        settings["bounds"] = _bounds(bounds)
    with progress_bar() as progress:
        result = tailcast.calibrate(**settings, on_note=tell, progress=progress)
    print(result.summary + (f"\nFit saved to {save_fit}" if save_fit else ""))


def _bounds(text: str) -> tuple[float | None, float | None]:
    try:
        low, high = (float(part) if part.strip() else None for part in text.split(","))
    except ValueError:
        raise InputError(f"'{text}' is not a pair of bounds. Write it as 0,1 or 0,inf.") from None
    return low, high
