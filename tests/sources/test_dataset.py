import numpy as np
import pytest
import xarray as xr
from sources.samples import HOUR, LAT, LON, flat, forecast

import tailcast
from tailcast.sources import open_fields
from tailcast.sources.formats import folders


def stations():
    data = forecast().isel(longitude=0, drop=True).rename(latitude="station")
    places = {"lat": LAT, "lon": LAT / 2, "elevation": LAT * 9, "name": list("abcde")}
    return data.assign_coords({key: ("station", values) for key, values in places.items()})


def projected():
    lon, lat = np.meshgrid(LON, LAT)
    data = forecast().drop_vars(["latitude", "longitude"]).rename(latitude="y", longitude="x")
    return data.assign_coords(lat=(("y", "x"), lat + lon / 9), lon=(("y", "x"), lon))


SOURCES = {
    "grid": lambda: forecast().assign_attrs(simulated=1),
    "stations": stations,
    "cells": projected,
    "unnamed series": lambda: forecast().t2m[:, 0, 0, 0, 0].reset_coords(drop=True).rename(None),
    "quantiles": lambda: (
        forecast(members=2).assign_coords(number=[0.1, 0.9]).rename(number="quantile")
    ),
    "gaussian": lambda: forecast(members=2).assign_coords(number=["mean", "standard_deviation"]),
    "rain": lambda: forecast("tp06"),
    "rain without leads": lambda: forecast("tp06").isel(prediction_timedelta=0, drop=True),
    "unlike axes": lambda: [
        forecast(),
        forecast("tp06", starts=2, leads=1, members=2),
        projected().rename(t2m="msl"),
        stations().rename(t2m="z500").isel(prediction_timedelta=0, drop=True),
    ],
}


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("kind", SOURCES)
def test_round_trip(tmp_path, kind, saved):
    before, data = open_fields(SOURCES[kind]()), tailcast.open(SOURCES[kind]())
    if saved:
        data.to_netcdf(tmp_path / "a.nc")
    after = open_fields(tmp_path / "a.nc" if saved else data)
    assert set(after) == set(before)
    for name, field in before.items():
        for key in ("units", "times", "leads", "windows", "quantiles", "gaussian", "simulated"):
            np.testing.assert_array_equal(getattr(after[name], key), getattr(field, key))
        assert str(after[name].space) == str(field.space)
        for key in ("lat", "lon", "weights", "ids", "elevation", "names", "shape"):
            np.testing.assert_array_equal(*(getattr(f.space, key, 0) for f in (field, after[name])))
        np.testing.assert_array_equal(after[name].load(), field.load())


def test_our_axes_and_any_indexing():
    data = forecast()
    ours = tailcast.open(data.transpose("longitude", "number", ...))["2m_temperature"]
    assert (ours.dims, ours.units) == (("init", "lead", "member", "lat", "lon"), "K")
    for key in [
        (1,),
        ([3, 0, 0], slice(None, None, -1), 2, [4, 1], 3),
        (slice(0, 0),),
        (0, 0, 0, 0, 0),
    ]:
        np.testing.assert_array_equal(ours[key], data.t2m[key])
    np.testing.assert_array_equal(flat(ours.copy(deep=True)), flat(data))
    assert isinstance(ours.sel(lead=6 * HOUR).mean("member"), xr.DataArray)


def test_nothing_is_read_until_asked_for(tmp_path, monkeypatch):
    forecast().to_zarr(tmp_path / "a", zarr_format=2, encoding={"t2m": {"chunks": (1, 1, 5, 5, 6)}})
    keys, original = [], folders.Folder.read
    monkeypatch.setattr(folders.Folder, "read", lambda *a: keys.append(a[1]) or original(*a))
    data = tailcast.open(tmp_path / "a")
    repr(data)
    data.isel(init=2, lead=1).load()
    assert [key for key in keys if key.startswith("t2m/") and "z" not in key] == ["t2m/2.1.0.0.0"]
