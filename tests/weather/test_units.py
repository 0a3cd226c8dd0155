import numpy as np
import pytest

from tailcast.errors import InputError
from tailcast.weather.units import conversion, tidy


@pytest.mark.parametrize(
    ("source", "target", "value", "expected"),
    [
        ("C", "K", 25, 298.15),
        ("°F", "degC", 212, 100),
        ("mb", "Pa", 1013, 101_300),
        ("kts", "m s**-1", 3600, 1852),
        ("km/h", "m/s", 36, 10),
        ("kg m**-2", "mm", 7, 7),
        ("m of water equivalent", "kg m-2", 0.002, 2),
        ("mm/day", "kg m-2 s-1", 86_400, 1),
        ("nmile", "km", 1, 1.852),
        ("(0 - 1)", "%", 0.5, 50),
    ],
)
def test_conversions(source, target, value, expected):
    assert conversion(source, target)(np.array(value)) == pytest.approx(expected, rel=1e-12)
    assert conversion(target, source)(np.array(expected)) == pytest.approx(value, rel=1e-12)


def test_an_error_converts_without_the_offset():
    assert conversion("degF", "K").scale == pytest.approx(5 / 9)


@pytest.mark.parametrize(("source", "target"), [("K", "m/s"), ("W m-2", "J m-2"), ("okta", "K")])
def test_unlike_units_are_refused(source, target):
    with pytest.raises(InputError, match="cannot be converted"):
        conversion(source, target)


def test_placeholders_are_no_units():
    assert [tidy(text) for text in (None, " ", "unknown", "~")] == [None] * 4


def test_watt_hours():
    assert conversion("kWh/m2", "J m**-2").scale == 3.6e6
