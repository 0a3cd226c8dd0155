"""Joining files."""

import tracemalloc

import numpy as np
import pytest
import xarray as xr
from sources.samples import HOUR, START, flat, forecast

from tailcast.errors import InputError
from tailcast.sources import open_fields


def save(folder, pieces, stem="f"):
    for number, piece in enumerate(pieces):
        piece.to_netcdf(folder / f"{stem}{number}.nc")
    return f"{folder}/*.nc"


def read(thing, role="forecast"):
    return open_fields(thing, role)["2m_temperature"]


@pytest.mark.parametrize("dim", ["time", "prediction_timedelta", "number"])
@pytest.mark.parametrize("pieces", [[2, 0, 1], [[2, 0], [1]]])
def test_files_join_in_any_order(tmp_path, dim, pieces):
    data = forecast(starts=3, members=3)
    pattern = save(tmp_path, [data.isel({dim: piece}) for piece in pieces])
    for thing in (pattern, tmp_path, sorted(tmp_path.iterdir())):
        np.testing.assert_array_equal(read(thing).load(), flat(data))


@pytest.mark.parametrize("seed", range(10))
def test_any_shuffled_tiling_reads_as_the_whole(seed):
    data, rng = forecast(starts=6, leads=4), np.random.default_rng(seed)
    pieces = [data]
    for dim in ("time", "prediction_timedelta", "number"):
        size = data.sizes[dim]
        pieces = [
            piece.isel({dim: index})
            for piece in pieces
            for index in np.split(rng.permutation(size), [rng.integers(1, size + 1)])
            if index.size
        ]
    field = read(pieces)
    for _ in range(10):
        times, leads = np.unique(rng.integers(6, size=2)), np.unique(rng.integers(4, size=2))
        for points in (slice(3, 11), slice(11, 30)):
            wanted = flat(data)[times][:, leads][..., points]
            np.testing.assert_array_equal(field.read(times, leads, points), wanted)


def test_wind_from_a_file_for_each_component(tmp_path):
    u, v = forecast("u10"), forecast("v10", seed=1)
    fields = open_fields(save(tmp_path, [u, v.isel(time=[3, 1])]))
    speed = fields["10m_wind_speed"]
    np.testing.assert_allclose(speed.load(), np.hypot(flat(u), flat(v))[[1, 3]], rtol=1e-6)
    assert any("only the times" in note for note in speed.notes)


def test_gaps_are_missing_and_reported():
    data = forecast()
    field = read([data.isel(time=[0, 1, 2]), data.isel(time=[3], prediction_timedelta=[0, 1])])
    assert np.isnan(field.load()).sum() == np.isnan(field.load()[3, 2]).sum() == 150
    assert "5 of 60 maps" in field.notes[0]
    assert "2024-01-02 12:00 + 18 h" in field.notes[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign_coords(time=d.time - 12 * HOUR), "overlap"),
        (lambda d: d.assign_coords(latitude=d.latitude + 1), "different points"),
        (lambda d: d.assign(t2m=d.t2m.assign_attrs(units="m/s")), "different units"),
        (lambda d: d.isel(prediction_timedelta=0, drop=True), "leads in only one"),
    ],
)
def test_files_that_do_not_fit(tmp_path, change, message):
    data = forecast()
    pattern = save(tmp_path, [data.isel(time=[0, 1]), change(data.isel(time=[2, 3]))])
    with pytest.raises(InputError, match=rf"f0\.nc and .*f1\.nc .*{message}"):
        read(pattern)


def test_files_that_store_one_grid_differently_are_joined():
    data = forecast()
    later = data.isel(time=[2, 3], latitude=slice(None, None, -1)).roll(
        longitude=2, roll_coords=True
    )
    field = read([data.isel(time=[0, 1]), later.transpose(..., "latitude")])
    np.testing.assert_array_equal(field.load(), flat(data))
    np.testing.assert_array_equal(
        field.read(np.array([2]), np.array([1]), slice(4, 9))[0, 0], flat(data)[2, 1, :, 4:9]
    )


def test_yearly_files_with_changing_stations():
    data = forecast().isel(longitude=0, drop=True).rename(latitude="station")
    data = data.assign_coords(
        station=list("abcde"), lat=("station", np.arange(5.0)), lon=("station", np.zeros(5))
    )
    field = read(
        [data.isel(time=[0, 1], station=[0, 1, 2]), data.isel(time=[2, 3], station=[4, 1, 3])]
    )
    expected = data.t2m.values.copy()
    expected[:2, ..., 3:] = expected[2:, ..., [0, 2]] = np.nan
    assert field.space.ids.tolist() == list("abced")
    assert field.space.lat.tolist() == [0, 1, 2, 4, 3]
    np.testing.assert_array_equal(field.load(), expected[..., [0, 1, 2, 4, 3]])


@pytest.mark.parametrize("dim", ["time", "prediction_timedelta", "number"])
def test_duplicates(dim):
    with pytest.raises(InputError, match="is there twice"):
        read(forecast().isel({dim: [0, 1, 1]}))


def test_unnumbered_files_are_members_only_by_name_or_request(tmp_path):
    data = forecast()
    pieces = [data.isel(number=i, drop=True) for i in range(5)]
    pattern = save(tmp_path, pieces, "run")
    with pytest.raises(InputError, match="#member=file"):
        read(pattern)
    np.testing.assert_array_equal(read(f"{pattern}#member=file").load(), flat(data))
    (tmp_path / "named").mkdir()
    pattern = save(tmp_path / "named", pieces, "mem")
    np.testing.assert_array_equal(read(pattern).load(), flat(data))
    with pytest.raises(InputError, match="overlap"):
        read(pattern, "truth")


def test_a_folder_name_does_not_make_copies_members(tmp_path):
    (folder := tmp_path / "ens1").mkdir()
    with pytest.raises(InputError, match="overlap"):
        read(save(folder, [forecast().isel(number=0, drop=True)] * 2))


def test_an_archive_whose_units_change_is_converted(tmp_path):
    rain = forecast(starts=2).rename(t2m="tp")
    rain.tp.attrs["units"] = "m"
    later = rain.isel(time=[1])
    rain.isel(time=[0]).to_netcdf(tmp_path / "a.nc")
    later.assign(tp=(later.tp * 1000).assign_attrs(units="kg m**-2")).to_netcdf(tmp_path / "b.nc")
    field = open_fields(tmp_path)["total_precipitation"]
    np.testing.assert_allclose(field.load(), flat(forecast(starts=2)), rtol=1e-6)
    assert (field.units, "converted to m" in " ".join(field.notes)) == ("m", True)


def test_opening_takes_no_memory_for_each_member():
    axes = {"time": START + HOUR * np.arange(1000), "step": HOUR * np.arange(360)}
    axes["number"] = np.arange(50)
    data = xr.DataArray(np.broadcast_to(np.float32(280), (1000, 360, 50)), axes, name="t2m")
    read(data[:1])
    tracemalloc.start()
    field = read(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert field.members == 50 and peak < data.size


def test_a_file_on_another_grid_is_not_given_that_of_the_files_before(tmp_path):
    pieces = [forecast(starts=17).isel(time=[start]) for start in range(17)]
    pieces[16] = pieces[16].isel(latitude=slice(None, None, -1))
    np.testing.assert_array_equal(read(save(tmp_path, pieces)).load(), flat(forecast(starts=17)))
