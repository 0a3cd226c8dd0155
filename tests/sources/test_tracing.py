import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
import zarr
from sources.samples import HOUR, LAT, LON, forecast, grib

from tailcast import InputError
from tailcast.pairing import Options, pair
from tailcast.pairing.fields import in_memory, in_units, on_points
from tailcast.pairing.spatial.regridding import regridded
from tailcast.pairing.temporal.aggregation import aggregate_to_window
from tailcast.sources import open_fields
from tailcast.sources.tracing import digest
from tailcast.weather.space import Grid

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


def opened(source, role="forecast"):
    return list(open_fields(source, role).values())[-1]


def digests(field):
    """One for each time and lead."""
    leads = range(1 if field.leads is None else field.leads.size)
    cases = ((np.array([t]), np.array([d])) for t in range(field.times.size) for d in leads)
    return np.array([field.identify(*case) for case in cases]).reshape(field.times.size, -1)


def write(path, data, version=2):
    chunks = {name: {"chunks": (1, 1, *data[name].shape[2:])} for name in data}
    data.to_zarr(path, zarr_format=version, encoding=chunks)
    return path


def rain():
    data = forecast("tp") - 250
    data.tp.attrs["units"] = "mm"
    return data


def wind():
    data = xr.merge([forecast("u10"), forecast("v10", seed=1)]) / 50
    data.u10.attrs["units"] = data.v10.attrs["units"] = "m/s"
    return data


COARSE = Grid(np.array([55.0, 45]), np.array([5.0, 15]))
VIEWS = {
    "stored": (forecast, "", lambda f: f),
    "one lead": (forecast, "#lead=12h", lambda f: f),
    "shifted": (forecast, "#shift=3h", lambda f: f),
    "units": (forecast, "", lambda f: in_units(f, "degC")),
    "points": (forecast, "", lambda f: on_points(f, f.space, np.arange(30)[::-1])),
    "regridded": (forecast, "", lambda f: regridded(f, COARSE, "bilinear")[0]),
    "wind speed": (wind, "", lambda f: f),
    "window": (rain, "#accumulation=step", lambda f: aggregate_to_window(f, 12 * HOUR)),
    "rate": (rain, "#accumulation=step,units=kg/m2/s", lambda f: f),
}


@pytest.mark.parametrize("name", VIEWS)
def test_exactly_the_changed_values_get_new_digests(tmp_path, name):
    make, selector, view = VIEWS[name]
    data = make()
    source = f"{write(tmp_path / 'a', data)}{selector}"
    before = view(opened(source))
    old_values, old_digests = before.load(), digests(before)
    assert np.unique(old_digests).size == old_digests.size
    zarr.open_array(tmp_path / "a" / list(data)[-1])[2, 1] += 1
    after = view(opened(source))
    changed = (after.load() != old_values).any(axis=(2, 3))
    assert changed.any()
    np.testing.assert_array_equal(digests(after) != old_digests, changed)


@pytest.mark.parametrize("version", [2, 3])
def test_appending_changes_nothing_earlier(tmp_path, version):
    data = forecast(starts=5)
    before = digests(opened(write(tmp_path / "a", data.isel(time=slice(3)), version)))
    data.isel(time=slice(3, None)).to_zarr(tmp_path / "a", append_dim="time")
    np.testing.assert_array_equal(digests(opened(tmp_path / "a"))[:3], before)


def test_files_may_join_a_glob_at_either_end(tmp_path):
    data, pattern = forecast(starts=3), f"{tmp_path}/*.nc"
    data.isel(time=[1]).to_netcdf(tmp_path / "1.nc")
    before = digests(opened(pattern))
    for start in (0, 2):
        data.isel(time=[start]).to_netcdf(tmp_path / f"{start}.nc")
    np.testing.assert_array_equal(digests(opened(pattern))[1:2], before)
    (data + 1).assign(t2m=lambda d: d.t2m.assign_attrs(units="K")).isel(time=[1]).to_netcdf(
        tmp_path / "1.nc"
    )
    assert (digests(opened(pattern))[1:2] != before).all()


def test_encodings_and_options_count(tmp_path):
    path = write(tmp_path / "a", forecast())
    seen = [digests(opened(f"{path}{end}"))[0, 0] for end in ("", "#units=degC", "#shift=1h")]
    zarr.open_array(path / "t2m").attrs["add_offset"] = 1.0
    assert len({*seen, digests(opened(path))[0, 0]}) == 4


def test_grib_and_archives(tmp_path):
    import gzip

    for value in (280, 281):
        message = grib(np.full((LAT.size, LON.size), value), shortName="2t")
        (tmp_path / "a.grib").write_bytes(message)
        (tmp_path / "a.gz").write_bytes(gzip.compress(message))
        now = [digests(opened(tmp_path / name)).item() for name in ("a.grib", "a.gz")]
        assert now == [digests(opened(tmp_path / name)).item() for name in ("a.grib", "a.gz")]
        if value == 280:
            before = now
    assert not {*now} & {*before}


def test_a_grib_file_that_changes_once_opened_is_refused(tmp_path):
    message = grib(np.full((LAT.size, LON.size), 280), shortName="2t")
    (tmp_path / "a.grib").write_bytes(message)
    field = opened(tmp_path / "a.grib")
    (tmp_path / "a.grib").write_bytes(message * 2)
    with pytest.raises(InputError, match="changed or removed while it was in use"):
        field.load()


@pytest.mark.parametrize("as_table", [False, True])
def test_data_in_memory_is_known_by_its_content(as_table):
    data = forecast().isel(longitude=0, drop=True).rename(latitude="station")
    given = (lambda: data.to_dataframe().reset_index()) if as_table else data.copy
    if as_table:
        data = data.rename(time="init", prediction_timedelta="lead")
    before = digests(opened(given()))
    data.t2m[1, 2, 0, 0] += 1
    assert np.argwhere(digests(opened(given())) != before).tolist() == [[1, 2]]


def test_what_cannot_be_seen_is_never_taken_for_unchanged(tmp_path):
    with xr.open_zarr(write(tmp_path / "a", forecast()), decode_timedelta=True) as lazy:
        assert (digests(opened(lazy)) != digests(opened(lazy))).all()
    field = opened(tmp_path / "a")
    forgetful = [replace(field, read=lambda *at: field.read(*at) + 1) for _ in range(2)]
    assert len({digests(one)[0, 0] for one in (field, *forgetful)}) == 3


def test_a_pairing_knows_which_truth_each_case_uses(tmp_path):
    truth = forecast(starts=9).isel(prediction_timedelta=0, number=0, drop=True)
    path = tmp_path / "truth"
    truth.to_zarr(path, encoding={"t2m": {"chunks": (1, 5, 6)}})
    model = opened(forecast())

    def known():
        pairing = pair(opened(path, "truth"), {"m": model}, Options())
        kept = replace(pairing, truth=in_memory(pairing.truth, pairing.schedule.valid_times))
        cases = [(np.array([start]), np.zeros(1, int)) for start in range(4)]
        return np.array(
            [[p.identify_truth(*c) + p.identify("m", *c) for c in cases] for p in (pairing, kept)]
        )

    before = known()
    zarr.open_array(path / "t2m")[2] += 1
    assert (known() != before).tolist() == [[False, True, False, False]] * 2


def test_a_digest_frees_its_hash_without_the_cycle_collector(monkeypatch):
    made = weakref.WeakSet()

    class Hash:
        def __init__(self):
            made.add(self)

        def update(self, data):
            assert self in made

        def hexdigest(self):
            return "sum"

    monkeypatch.setattr("tailcast.sources.tracing.hashlib", SimpleNamespace(sha256=Hash))
    assert digest([("a", 1), np.arange(3)]) == "sum"
    assert not made
