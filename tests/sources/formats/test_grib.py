from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from sources.samples import HOUR, LAT, LON, START, flat, forecast, grib, hours

from tailcast.errors import InputError
from tailcast.sources import land_mask, open_fields

eccodes = pytest.importorskip("eccodes")
scan = pytest.importorskip("tailcast.sources.formats.grib_messages").scan
MAP = np.arange(30.0).reshape(5, 6)


def opened(path, *messages, selector=""):
    path.write_bytes(b"".join(messages))
    return open_fields(f"{path}#{selector}")


def ensemble(edition):
    data = forecast(starts=2, leads=2, members=3)
    for t, lead, member in np.ndindex(2, 2, 3):
        keys = (
            {"productDefinitionTemplateNumber": 1}
            if edition == 2
            else {"marsType": "pf" if member else "cf"}
        )
        keys |= {"shortName": "2t", "dataTime": 1200 * t, "step": 6 * lead + 6, "number": member}
        yield grib(data.t2m.values[t, lead, member], f"GRIB{edition}", **keys)


@pytest.mark.parametrize("edition", [1, 2])
def test_ensembles_in_one_file_or_many(tmp_path, edition):
    messages = list(ensemble(edition))[::-1]
    expected = flat(forecast(starts=2, leads=2, members=3))
    field = opened(tmp_path / "all", *messages)["2m_temperature"]
    assert (hours(field.times - START), hours(field.leads)) == ([0, 12], [6, 12])
    np.testing.assert_allclose(field.load(), expected, atol=1e-4)
    for number, message in enumerate(messages):
        (tmp_path / f"{number}.grib").write_bytes(b"HEADER\r\r\n" + message + bytes(7))
    field = open_fields(f"{tmp_path}/*.grib")["2m_temperature"]

    def read(i):
        return field.read(np.array([i % 2]), np.arange(2), slice(0, 30)).copy()

    with ThreadPoolExecutor(4) as pool:
        for i, values in enumerate(pool.map(read, range(16))):
            np.testing.assert_allclose(values[0], expected[i % 2], atol=1e-4)
    assert len(list(tmp_path.iterdir())) == 13


def test_an_unnumbered_control_joins_its_ensemble(tmp_path):
    control = grib(MAP, shortName="2t", step=6)
    member = grib(MAP + 1, productDefinitionTemplateNumber=1, shortName="2t", step=6, number=1)
    assert opened(tmp_path / "a", member, control)["2m_temperature"].load()[
        0, 0, :, 0
    ].tolist() == [0, 1]


@pytest.mark.parametrize("edition", [1, 2])
def test_simple_packing_is_unpacked_as_eccodes_does(tmp_path, edition):
    rng = np.random.default_rng(edition)
    for bits in (1, 7, 8, 11, 12, 16, 23, 24, 25, 32):
        values = rng.normal(rng.choice([-300, 0, 1e5]), rng.choice([1e-2, 50]), 30)
        keys = {"bitsPerValue": bits, "decimalScaleFactor": int(rng.integers(-1, 3))}
        (path := tmp_path / "a").write_bytes(grib(values, f"GRIB{edition}", **keys))
        (message,) = scan(str(path), "a")
        assert message.packing.bits == bits
        expected = replace(message, packing=None).values(30)
        np.testing.assert_allclose(message.values(30), expected, rtol=1e-14)


def test_real_messages_are_unpacked_as_eccodes_does(shared_data):
    paths = sorted((shared_data / "formats").glob("*.grib*"))
    simple = [m for path in paths for m in scan(str(path), path.name)[:2] if m.packing]
    assert len({message.origin for message in simple}) > 5
    for message in simple:
        expected = replace(message, packing=None).values(message.packing.size)
        np.testing.assert_allclose(message.values(expected.size), expected, rtol=1e-14)


def test_mixed_levels(tmp_path):
    names = ["2t", "10u", "10v", "100u", "100v", "msl", "lsm"]
    messages = [grib(MAP + i, shortName=name) for i, name in enumerate(names)]
    messages += [grib(MAP, typeOfLevel="isobaricInhPa", level=500, shortName="z")]
    messages[6] = grib(MAP / 29, shortName="lsm")
    fields = opened(tmp_path / "a", *messages)
    assert {"2m_temperature", "10m_wind_speed", "geopotential_500"} < set(fields)
    np.testing.assert_allclose(
        fields["100m_wind_speed"].load().ravel(), np.hypot(MAP + 3, MAP + 4).ravel(), rtol=1e-6
    )
    assert land_mask(tmp_path / "a")[1].tolist() == [False] * 15 + [True] * 15


def test_statistics_of_an_ensemble_are_not_the_variable(tmp_path):
    spread = grib(MAP, shortName="2t", productDefinitionTemplateNumber=2, derivedForecast=4)
    assert list(opened(tmp_path / "a", spread)) == ["2m_temperature_spread"]
    levels = [
        grib(MAP + p, shortName="2t", productDefinitionTemplateNumber=6, percentileValue=p)
        for p in (90, 10)
    ]
    assert opened(tmp_path / "a", *levels)["2m_temperature_percentiles"].quantiles == (0.1, 0.9)


def total(start, end, value):
    keys = {
        "centre": 7,
        "productDefinitionTemplateNumber": 8,
        "parameterCategory": 1,
        "parameterNumber": 8,
    }
    return grib(MAP + value, **keys, typeOfStatisticalProcessing=1, stepRange=f"{start}-{end}")


def test_gfs_has_rain_twice(tmp_path):
    messages = [total(0, 3, 1), total(0, 3, 1), total(0, 6, 2), total(6, 9, 3), total(0, 9, 5)]
    for selector, windows, last in [("", [3, 6, 3], 3), ("accumulation=running", [3, 6, 9], 5)]:
        field = opened(tmp_path / "a", *messages, selector=selector)["total_precipitation"]
        assert (hours(field.windows), field.load()[0, 2, 0, 0]) == (windows, last)


def test_a_window_that_grib_states_is_not_overridden_by_running(tmp_path):
    with pytest.raises(InputError, match="no totals since the start"):
        opened(tmp_path / "a", total(0, 6, 2), total(6, 9, 3), selector="accumulation=running")


def test_steps_in_minutes(tmp_path):
    message = grib(MAP, shortName="2t", indicatorOfUnitForForecastTime=0, forecastTime=15)
    assert opened(tmp_path / "a", message)["2m_temperature"].leads[0] == HOUR / 4


def test_conflicting_messages_refuse_only_their_variable(tmp_path):
    fields = opened(
        tmp_path / "a",
        grib(MAP, shortName="2t"),
        grib(MAP + 1, shortName="2t"),
        grib(MAP, shortName="msl"),
    )
    assert list(fields) == ["mean_sea_level_pressure"]
    assert "there twice" in fields.refused["2m_temperature"]


@pytest.mark.parametrize(
    ("keys", "stored"),
    [
        ({"jPointsAreConsecutive": 1}, MAP.T),
        ({"alternativeRowScanning": 1}, np.array([row[:: (-1) ** i] for i, row in enumerate(MAP)])),
        (
            {
                "iScansNegatively": 1,
                "longitudeOfFirstGridPointInDegrees": 25,
                "longitudeOfLastGridPointInDegrees": 0,
            },
            MAP[:, ::-1],
        ),
    ],
)
def test_scanning_modes(tmp_path, keys, stored):
    field = opened(tmp_path / "a", grib(stored, shortName="2t", **keys))["2m_temperature"]
    expected = 6 * (LAT[0] - field.space.lat) / 5 + (field.space.lon - LON[0]) / 5
    np.testing.assert_allclose(field.load().ravel(), expected)


def test_overlapping_grids_need_a_choice(tmp_path):
    shifted = {"longitudeOfFirstGridPointInDegrees": 2, "longitudeOfLastGridPointInDegrees": 27}
    messages = grib(MAP, shortName="2t"), grib(MAP, shortName="2t", **shifted)
    with pytest.raises(InputError, match="#area=2"):
        opened(tmp_path / "a", *messages)
    assert opened(tmp_path / "a", *messages, selector="area=2")["2m_temperature"].space.lon[0] == 2


def test_spherical_harmonics_are_refused_alone(tmp_path):
    spectral = eccodes.codes_get_message(eccodes.codes_grib_new_from_samples("sh_pl_grib2"))
    fields = opened(tmp_path / "a", spectral, grib(MAP, shortName="2t"))
    assert list(fields) == ["2m_temperature"]
    assert "spherical harmonics" in fields["2m_temperature"].notes[0]


def test_edition_1_past_8_megabytes(tmp_path):
    size = {"Ni": 3000, "Nj": 1001, "ijDirectionIncrementGiven": 0, "bitsPerValue": 24}
    values = np.arange(3000 * 1001) % 1000
    message = grib(values, "GRIB1", shortName="2t", **size)
    assert len(message) > 2**23
    np.testing.assert_array_equal(
        opened(tmp_path / "a", message)["2m_temperature"].load().ravel(), values
    )


@pytest.mark.parametrize("edition", [1, 2])
def test_a_cut_anywhere_within_a_message_is_an_error(tmp_path, edition):
    first, second, *_ = ensemble(edition)
    for size in range(1, len(second)):
        with pytest.raises(InputError, match="truncated"):
            opened(tmp_path / "a", first, second[:size])
    with pytest.raises(InputError, match="truncated"):
        opened(tmp_path / "a", first, second[50:], first)


@pytest.mark.parametrize("edition", [1, 2])
@pytest.mark.slow
def test_damaged_messages_raise_only_input_errors(tmp_path, edition):
    rng, message, refused = np.random.default_rng(edition), next(ensemble(edition)), 0
    for _ in range(150):
        damaged = bytearray(message)
        damaged[rng.integers(8, len(message) - 90)] = rng.choice([0, 1, 100, 255])
        try:
            for field in opened(tmp_path / "a", damaged).values():
                field.load()
        except InputError:
            refused += 1
    assert refused > 15


@pytest.mark.parametrize("kind", ["lambert", "polar_stereographic"])
def test_projections_that_eccodes_misplaces_are_refused(tmp_path, kind):
    keys = {"gridType": kind, "Nx": 6, "Ny": 5, "numberOfDataPoints": 30, "LaDInDegrees": 60}
    keys |= {"DxInMetres": 30_000, "DyInMetres": 30_000, "shortName": "2t"}
    keys |= {"Latin1InDegrees": 60, "Latin2InDegrees": 60} if kind == "lambert" else {}
    field = opened(tmp_path / "a", grib(MAP, **keys, jScansPositively=1))["2m_temperature"]
    np.testing.assert_allclose(field.space.weights, (30 / 6371) ** 2, rtol=0.02)
    with pytest.raises(InputError, match="misplaces"):
        opened(tmp_path / "a", grib(MAP, **keys, jScansPositively=0))


@pytest.mark.parametrize(
    ("edition", "keys", "section", "octet"),
    [
        (1, {}, "offsetSection2", 3),
        (1, {}, "offsetSection2", 4),
        (2, {}, "offsetSection3", 39),
        (2, {"packingType": "grid_complex"}, "offsetSection5", 33),
        (2, {"packingType": "grid_complex"}, "offsetSection5", 36),
        (2, {"packingType": "grid_complex"}, "offsetSection5", 47),
    ],
)
def test_headers_that_would_crash_eccodes_are_refused(tmp_path, edition, keys, section, octet):
    message = grib(MAP, f"GRIB{edition}", shortName="2t", **keys)
    handle, damaged = eccodes.codes_new_from_message(message), bytearray(message)
    damaged[eccodes.codes_get(handle, section) + octet - 1] = 128
    eccodes.codes_release(handle)
    assert opened(tmp_path / "sound", message)
    with pytest.raises(InputError, match="damaged"):
        opened(tmp_path / "damaged", damaged)


def encode_statistic(step_range, process, **keys):
    keys = {"productDefinitionTemplateNumber": 8, **keys}
    return grib(MAP, **keys, typeOfStatisticalProcessing=process, stepRange=step_range)


def test_a_mean_flux_since_the_start_becomes_a_running_total(tmp_path):
    keys = {"centre": 78, "parameterCategory": 4, "parameterNumber": 7}
    messages = [encode_statistic(f"0-{hour}", 0, **keys) for hour in (1, 2)]
    field = opened(tmp_path / "a", *messages)["surface_solar_radiation_downwards"]
    assert (field.units, field.statistic, hours(field.windows)) == ("J/m2", "sum", [1, 2])
    np.testing.assert_allclose(field.load()[0, 1, 0], 7200 * MAP.ravel())


def test_a_maximum_keeps_its_interval_and_its_units(tmp_path):
    keys = {"parameterCategory": 2, "parameterNumber": 22, "typeOfFirstFixedSurface": 103}
    field = opened(tmp_path / "a", encode_statistic("3-6", 2, **keys, level=10))["10m_wind_gust"]
    assert (field.units, field.statistic, hours(field.windows)) == ("m/s", "max", [3])


def test_screen_temperature_at_1_5_metres(tmp_path):
    keys = {"scaleFactorOfFirstFixedSurface": 1, "scaledValueOfFirstFixedSurface": 15}
    fields = opened(tmp_path / "a", grib(MAP, typeOfFirstFixedSurface=103, **keys))
    assert list(fields) == ["2m_temperature"]


def test_each_probability_threshold_is_a_variable(tmp_path):
    keys = {"centre": 7, "productDefinitionTemplateNumber": 9, "probabilityType": 1}
    keys |= {"parameterCategory": 1, "parameterNumber": 8, "scaleFactorOfUpperLimit": 3}
    messages = [encode_statistic("0-6", 1, **keys, scaledValueOfUpperLimit=x) for x in (254, 5000)]
    fields = opened(tmp_path / "a", *messages)
    assert list(fields) == [f"total_precipitation_6h_probability_above_{x}" for x in (0.254, 5)]
    assert {(field.units, field.windows) for field in fields.values()} == {("%", None)}


def test_mrms_codes_are_missing(tmp_path):
    keys = {"centre": 161, "discipline": 209, "parameterCategory": 6, "parameterNumber": 37}
    (field,) = opened(tmp_path / "a", grib(np.resize([-3, -1, 0, 2], 30), **keys)).values()
    np.testing.assert_array_equal(field.load().ravel()[:4], [np.nan, np.nan, 0, 2])


@pytest.mark.slow
def test_transverse_mercator_matches_the_ordnance_survey_grid(tmp_path):
    keys = {"gridDefinitionTemplateNumber": 12, "shapeOfTheEarth": 9, "Ni": 6, "Nj": 5}
    keys |= {"latitudeOfReferencePoint": 49_000_000, "longitudeOfReferencePoint": -2_000_000}
    keys |= {"scaleFactorAtReferencePoint": 0.9996012717, "XR": 40_000_000, "YR": -10_000_000}
    keys |= {"X1": 40_000_000, "X2": 41_000_000, "Y1": -10_000_000, "Y2": -9_200_000}
    message = grib(MAP, "regular_ll_sfc_grib2", **keys, numberOfDataPoints=30, scanningMode=64)
    (field,) = opened(tmp_path / "a", message).values()
    np.testing.assert_allclose([field.space.lat[0], field.space.lon[0]], [49, -2])  # True origin.
    np.testing.assert_allclose(field.space.weights, (2 / 6371) ** 2, rtol=0.01)
    assert field.space.lat[-1] > 49


def test_an_impossible_date_is_not_called_damage(tmp_path):
    with pytest.raises(InputError, match="dated 2024-0-1-0-0-0, which is no calendar date"):
        opened(tmp_path / "a", grib(MAP, shortName="2t", month=0))
