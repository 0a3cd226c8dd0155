"""One simulated data set, written in many equivalent ways, reads as the same intervals."""

import numpy as np
import pytest
import xarray as xr
from sources.samples import HOUR, LAT, LON, START, grib

from tailcast.errors import InputError
from tailcast.sources import open_fields
from tailcast.weather.units import conversion

STEP, LEAD_COUNT = 3 * HOUR, 8
LEADS = STEP * np.arange(1, LEAD_COUNT + 1)
SECOND = np.timedelta64(1, "s")
# Each epoch's text, calendar and moment in UTC.
EPOCHS = [
    ("2023-12-31", "standard", "2023-12-31T00"),
    ("2023-12-31 12", "standard", "2023-12-31T12"),
    ("2023-12-31T06", "gregorian", "2023-12-31T06"),
    ("2023-12-31  18:00:00", "standard", "2023-12-31T18"),
    ("2023-12-31 00:00:00 -6:00", "proleptic_gregorian", "2023-12-31T06"),
    ("2023-12-31T05:30:00+05:30", "standard", "2023-12-31T00"),
    ("20231231T0900", "standard", "2023-12-31T09"),
    ("1980-1-1 0:0:0", "standard", "1980-01-01T00"),
    ("0001-01-01", "proleptic_gregorian", "0001-01-01T00"),
    ("1-1-1 00:00:0.0", "standard", "0000-12-30T00"),
]
UNIT_SECONDS = {"days": 86_400, "hours": 3600, "Hour": 3600, "minutes": 60, "seconds": 1}


def choose(rng, options):
    return options[rng.integers(len(options))]


def make_time_encoder(rng):
    epoch_text, calendar, epoch = choose(rng, EPOCHS)
    unit, dtype = choose(rng, list(UNIT_SECONDS)), choose(rng, ["f8", "f8", "f4"])
    attrs = {"units": f"{unit} since {epoch_text}", "calendar": calendar}

    def encode(times):
        return ((times - np.datetime64(epoch, "s")) / SECOND / UNIT_SECONDS[unit]).astype(dtype)

    return encode, attrs


def make_dataset(rng, name, values, attrs, windows):
    """Return a run whose intervals of length `windows` end at LEADS, in a random convention."""
    encode, time_attrs = make_time_encoder(rng)
    ends = START + LEADS
    fraction = choose(rng, [0, 0.5, 1]) if (windows == STEP).all() else 0
    order = slice(None, None, choose(rng, [1, -1]))
    data = xr.Dataset(
        {name: (("time", "lat", "lon"), values[:, order], attrs)}, {"lat": LAT[order], "lon": LON}
    )
    if rng.random() < 0.5:
        data.coords["time"] = "time", encode(ends - windows * fraction), time_attrs
        data["span"] = ("time", "vertex"), encode(np.stack([ends - windows, ends], 1))[:, order]
        data.time.attrs["bounds"] = "span"
    else:
        lead_attrs = {"units": "hours", "bounds": "span"}
        data = data.rename(time="lead")
        data.coords["lead"] = "lead", (LEADS - windows * fraction) / HOUR, lead_attrs
        data["span"] = ("vertex", "lead"), np.stack([LEADS - windows, LEADS]) / HOUR
    if rng.random() < 0.5:
        data.attrs["initialization_time"] = choose(rng, ["2024-01-01T00:00:00", "2024010100"])
    else:
        data.coords["forecast_reference_time"] = (), encode(START), time_attrs
    return data.transpose(*rng.permutation(list(data.dims)))


def encode_missing(rng, variable):
    """Replace the NaN in `variable` by a marker that its attributes declare."""
    key, value = choose(
        rng, [("missing_value", -999.0), ("valid_min", -900.0), ("valid_range", [-900.0, 1e6])]
    )
    variable.values[np.isnan(variable.values)] = -999
    variable.attrs[key] = value


def write_dataset(rng, data, path):
    form = choose(rng, ["NETCDF4", "NETCDF3_64BIT", "zarr", "memory"])
    if form == "zarr":
        data.to_zarr(path, zarr_format=2, consolidated=False, write_empty_chunks=True)
    elif form != "memory":
        data.to_netcdf(path, format=form)
    return data if form == "memory" else path


def write_grib(path, values, windows, **keys):
    messages = [
        grib(
            np.nan_to_num(one, nan=9999),
            bitmapPresent=1,
            productDefinitionTemplateNumber=8,
            **keys,
            stepRange=f"{(lead - window) // HOUR}-{lead // HOUR}",
        )
        for one, lead, window in zip(values, LEADS, windows, strict=True)
    ]
    path.write_bytes(b"".join(messages))
    return path


def read_maps(source, variable, units):
    """Return the field and its (lead, lat, lon) values; None for an unresolvable float32 time."""
    try:
        field = open_fields(source)[variable]
    except InputError as error:
        if "float32" not in str(error):
            raise
        return None
    np.testing.assert_array_equal(field.times, [START])
    np.testing.assert_array_equal(field.leads, LEADS)
    maps = field.space.unflatten(conversion(field.units, units)(field.load()[0, :, 0]))
    return field, maps[:, np.argsort(-field.space.latitudes)]


@pytest.mark.parametrize("statistic", ["mean", "max"])
@pytest.mark.slow
def test_temperature_over_intervals(tmp_path, statistic):
    pytest.importorskip("eccodes")
    expected = np.random.default_rng(0).normal(280, 5, (LEAD_COUNT, LAT.size, LON.size))
    expected[:, 1, 2] = np.nan
    windows, read_count = np.full(LEAD_COUNT, STEP), 0
    for seed in range(40):
        rng, path = np.random.default_rng(seed), tmp_path / str(seed)
        if seed == 0 and statistic == "mean":
            keys = {"typeOfFirstFixedSurface": 103, "level": 2, "typeOfStatisticalProcessing": 0}
            source = write_grib(path, expected, windows, **keys)
        else:
            units, values = choose(
                rng,
                [("K", expected), ("degC", expected - 273.15), ("degF", expected * 1.8 - 459.67)],
            )
            method = {"mean": "mean", "max": "maximum"}[statistic]
            methods = choose(rng, ["time: {}", "area: mean time: {} (interval: 5 minutes)"])
            name = choose(rng, ["tas", "t2m", "air_temperature"])
            attrs = {"units": units, "cell_methods": methods.format(method)}
            data = make_dataset(rng, name, values.copy(), attrs, windows)
            data.coords["height"] = (), *choose(rng, [(2.0, {}), (1.5, {}), (150, {"units": "cm"})])
            encode_missing(rng, data[name])
            source = write_dataset(rng, data, path)
        if result := read_maps(source, "2m_temperature", "K"):
            field, actual = result
            assert (field.statistic, field.windows.tolist()) == (statistic, windows.tolist()), seed
            np.testing.assert_allclose(actual, expected, atol=1e-3, err_msg=str(seed))
            read_count += 1
    assert read_count > 30


@pytest.mark.slow
def test_rain_in_any_accumulation_convention(tmp_path):
    pytest.importorskip("eccodes")
    steps = np.random.default_rng(0).gamma(1, 2, (LEAD_COUNT, LAT.size, LON.size))
    totals, read_count = np.concatenate([0 * steps[:1], steps.cumsum(axis=0)]), 0
    for seed in range(60):
        rng, path = np.random.default_rng(seed), tmp_path / str(seed)
        period = choose(rng, [STEP, 2 * STEP, LEADS[-1]])
        windows = (LEADS - STEP) % period + STEP
        amounts = totals[1:] - totals[(LEADS - windows) // STEP]
        seconds = (windows / SECOND)[:, None, None]
        if seed % 6 == 0:
            keys = {"centre": 7, "parameterCategory": 1, "parameterNumber": 8}
            source = write_grib(path, amounts, windows, **keys, typeOfStatisticalProcessing=1)
        else:
            units, method, values = choose(
                rng,
                [
                    ("mm", "sum", amounts),
                    ("m", "sum", amounts / 1000),
                    ("kg m-2 s-1", "mean", amounts / seconds),
                    ("mm/day", "mean", amounts / seconds * 86_400),
                ],
            )
            attrs = {"units": units, "cell_methods": f"time: {method}"}
            data = make_dataset(rng, choose(rng, ["pr", "tp", "APCP"]), values, attrs, windows)
            source = write_dataset(rng, data, path)
        if result := read_maps(source, "total_precipitation", "mm"):
            field, actual = result
            assert (field.statistic, field.windows.tolist()) == ("sum", windows.tolist()), seed
            np.testing.assert_allclose(actual, amounts, atol=1e-4, err_msg=str(seed))
            read_count += 1
    assert read_count > 45
