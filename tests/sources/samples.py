"""Small forecasts and GRIB messages for the readers' tests."""

import numpy as np
import xarray as xr

HOUR = np.timedelta64(3600, "s")
START = np.datetime64("2024-01-01T00", "s")
LAT, LON = np.array([60.0, 55, 50, 45, 40]), np.array([0.0, 5, 10, 15, 20, 25])


def forecast(name="t2m", starts=4, leads=3, members=5, seed=0):
    """(init, lead, member, lat, lon) of distinct values near 280."""
    shape = starts, leads, members, LAT.size, LON.size
    values = np.random.default_rng(seed).normal(280, 5, shape).astype(np.float32)
    coordinates = {
        "time": START + 12 * HOUR * np.arange(starts),
        "prediction_timedelta": 6 * HOUR * np.arange(1, leads + 1),
        "number": np.arange(members),
        "latitude": LAT,
        "longitude": LON,
    }
    return xr.DataArray(values, coordinates, attrs={"units": "K"}).to_dataset(name=name)


def flat(data):
    """What a field of `forecast` should load."""
    values = data.values if isinstance(data, xr.DataArray) else data.to_dataarray().values[0]
    return values.reshape(*values.shape[:3], -1)


def hours(durations):
    return (durations / HOUR).tolist()


def grib(values, sample="GRIB2", **keys):
    """One message of (lat, lon) values, with keys set in the order given."""
    import eccodes

    handle = eccodes.codes_grib_new_from_samples(sample)
    regular = {
        "Ni": LON.size,
        "Nj": LAT.size,
        "latitudeOfFirstGridPointInDegrees": 60,
        "latitudeOfLastGridPointInDegrees": 40,
        "longitudeOfFirstGridPointInDegrees": 0,
        "longitudeOfLastGridPointInDegrees": 25,
        "iDirectionIncrementInDegrees": 5,
        "jDirectionIncrementInDegrees": 5,
    }
    usual = {"dataDate": 20240101, "dataTime": 0, "bitsPerValue": 24}
    for key, value in ((regular if sample.startswith("GRIB") else {}) | usual | keys).items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, np.ravel(values).astype(float))
    message = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return message
