import pytest

from tailcast.weather import variables
from tailcast.weather.variables import canonical_name, describe


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("t2m 2t T2M temperature_2m", "2m_temperature"),
        ("u100 100u u100m wind_u_100m", "100m_u_component_of_wind"),
        ("z500 z_500 geopotential_500", "geopotential_500"),
        ("gh500 geopotential_height_500hpa", "geopotential_height_500"),
        ("msl prmsl", "mean_sea_level_pressure"),
        ("ssrd dswrf sdswrf", "surface_solar_radiation_downwards"),
        ("MyIndex", "MyIndex"),
        ("z", "z"),
    ],
)
def test_aliases(names, expected):
    assert {canonical_name(name) for name in names.split()} == {expected}
    assert canonical_name(expected) == expected


def test_levels():
    assert canonical_name("t", 850) == "temperature_850"
    assert describe("temperature_850").units == "K"
    assert describe("pv_850").units is None


def test_no_alias_means_two_things():
    known = [*variables._SURFACE, *variables._UPPER_AIR]
    aliases = [alias for variable in known for alias in (variable.name, *variable.aliases.split())]
    assert len(aliases) == len(set(aliases))
