import bz2
import gzip
import zipfile
from concurrent.futures import ThreadPoolExecutor

import netCDF4
import numpy as np
import pytest
import xarray as xr
from sources.samples import flat, forecast

from tailcast.errors import InputError
from tailcast.sources import open_fields
from tailcast.sources.storage import files

CLASSIC = ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF3_64BIT_DATA"]


def load(thing):
    return open_fields(thing)["2m_temperature"].load()


@pytest.mark.parametrize("unlimited", [None, ["time"]])
@pytest.mark.parametrize("kind", [*CLASSIC, "NETCDF4"])
def test_whole_files_read_and_cut_ones_do_not(tmp_path, kind, unlimited):
    path, data = tmp_path / "misnamed.csv", forecast()
    data.to_netcdf(path, format=kind, engine="netcdf4", unlimited_dims=unlimited)
    np.testing.assert_array_equal(load(path), flat(data))
    whole = path.read_bytes()
    for size in (9, 100, len(whole) // 2, len(whole) - 4):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"misnamed\.csv is truncated"):
            load(path)


@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_a_file_cut_or_removed_after_opening(tmp_path, kind):
    path = tmp_path / "a.nc"
    forecast().to_netcdf(path, format=kind)
    field = open_fields(path)["2m_temperature"]
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match="changed or removed"):
        field.load()
    path.unlink()
    with pytest.raises(InputError, match="changed or removed"):
        field.load()


def test_many_small_files_are_opened_once(tmp_path, monkeypatch):
    data, packing = forecast(starts=16), {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -1}
    data.t2m[3, 0, 0, 0, 0] = np.nan
    for start in range(16):
        data.isel(time=[start]).to_netcdf(tmp_path / f"{start}.nc", encoding={"t2m": packing})
    field = open_fields(tmp_path)["2m_temperature"]
    monkeypatch.delattr(netCDF4, "Dataset")
    np.testing.assert_allclose(field.load(), flat(data), atol=0.0051)


def test_packed_and_plain_integers_are_floats(tmp_path):
    data = forecast()
    data.t2m[0, 0, 0, 0, 0] = np.nan
    packing = {"dtype": "i2", "scale_factor": 0.002, "add_offset": 280, "_FillValue": -32767}
    data.to_netcdf(tmp_path / "packed.nc", encoding={"t2m": packing})
    np.testing.assert_allclose(load(tmp_path / "packed.nc"), flat(data), atol=0.0011)
    forecast().astype("i2").to_netcdf(tmp_path / "whole.nc")
    assert (load(tmp_path / "whole.nc") ** 2).min() > 250**2


def test_what_was_never_written_is_missing(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("time", 3)
        time = file.createVariable("time", "i4", "time")
        time[:], time.units = [0, 1, 2], "hours since 2024-01-01"
        file.createVariable("t2m", "f4", "time")[:2] = [280, 281]
    np.testing.assert_array_equal(load(tmp_path / "a.nc").ravel(), [280, 281, np.nan])


def test_threads_beside_xarray(tmp_path):
    data = forecast(starts=40)
    for name in "ab":
        data.to_netcdf(
            tmp_path / name, encoding={"t2m": {"zlib": True, "chunksizes": (1, 1, 5, 5, 6)}}
        )
    with xr.open_dataset(tmp_path / "b", engine="netcdf4") as lazy, ThreadPoolExecutor(4) as pool:
        fields = [open_fields(thing)["2m_temperature"] for thing in (tmp_path / "a", lazy)]

        def read(i):
            return fields[i % 2].read(np.array([i]), np.arange(3), slice(0, 30)).copy()

        np.testing.assert_array_equal(np.concatenate(list(pool.map(read, range(40)))), flat(data))


def test_archives(tmp_path, monkeypatch):
    data = forecast()
    data.to_netcdf(tmp_path / "a.nc")
    whole = (tmp_path / "a.nc").read_bytes()
    (tmp_path / "a.gz").write_bytes(gzip.compress(whole))
    (tmp_path / "a.bz2").write_bytes(bz2.compress(whole))
    with zipfile.ZipFile(tmp_path / "zip.nc", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../inner.nc", whole)
    before = set(tmp_path.iterdir())
    for name in ("a.gz", "a.bz2", "zip.nc"):
        np.testing.assert_array_equal(load(tmp_path / name), flat(data))
    assert set(tmp_path.iterdir()) == before
    (tmp_path / "cut.zip").write_bytes((tmp_path / "zip.nc").read_bytes()[:-50])
    with pytest.raises(InputError, match="cannot be unpacked"):
        load(tmp_path / "cut.zip")
    monkeypatch.setattr(files, "LARGEST_ARCHIVE", len(whole) - 1)
    for name in ("a.gz", "zip.nc"):
        with pytest.raises(InputError, match="unpacks to over"):
            load(tmp_path / name)


@pytest.mark.slow
def test_damaged_classic_headers_raise_only_input_errors(tmp_path):
    path, rng = tmp_path / "a.nc", np.random.default_rng(0)
    forecast().to_netcdf(path, format="NETCDF3_CLASSIC")
    whole, refused = path.read_bytes(), 0
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[rng.integers(4, 800)] = rng.choice([0, 1, 127, 255])
        path.write_bytes(damaged)
        try:
            for field in open_fields(path).values():
                field.load()
        except InputError:
            refused += 1
    assert refused > 40
