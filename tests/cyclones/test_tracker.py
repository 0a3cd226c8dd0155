"""The tracker on simulated vortices, whose centres, depths and wind radii are known exactly."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tailcast
from tailcast.cyclones import great_circle_km
from tailcast.cyclones.geometry import bearing
from tailcast.cyclones.tracker import run
from tailcast.errors import InputError

START = np.datetime64("2024-09-01T00:00", "ns")
HOUR = np.timedelta64(3600, "s")
HOURS = np.arange(0, 49, 6)
KNOT = 1852 / 3600
QUADRANTS = ("ne", "se", "sw", "nw")


@dataclass(frozen=True)
class Vortex:
    lat: float = 15.1
    lon: float = 140.1
    north: float = 0.08  # Degrees per hour.
    east: float = -0.13
    depth: float = 50.0  # hPa
    life: float = np.inf  # Hours until it has filled.
    size: float = 110.0  # km
    peak: float = 100.0  # kt, falling as 1 / r beyond `rmw`.
    rmw: float = 90.0
    lopsided: float = 0.0  # The share by which wind is stronger to the north-east.

    def at(self, hours):
        return self.lat + self.north * hours, self.lon + self.east * hours

    @property
    def start(self):
        return START, self.lat, (self.lon + 180) % 360 - 180

    def fields(self, hours, lat, lon):
        r = great_circle_km(*self.at(hours), lat, lon)
        strength = max(0, 1 - hours / self.life)
        side = 1 + self.lopsided * np.cos(bearing(*self.at(hours), lat, lon) - np.pi / 4)
        speed = self.peak * side * np.minimum(r / self.rmw, self.rmw / np.maximum(r, 1))
        return strength * self.depth / (1 + (r / self.size) ** 2) ** 1.5, strength * speed


def maps(vortices, lat, lon, hours):
    parts = np.array([[v.fields(hour, lat, lon) for v in vortices] for hour in hours])
    return 100 * (1010 - parts[:, :, 0].sum(axis=1)), KNOT * parts[:, :, 1].max(axis=1)


def forecast(*vortices, lat=(2, 32), lon=(120, 152), step=0.25, hours=HOURS):
    lats, lons = (np.arange(low, high + step / 2, step) for low, high in (lat, lon))
    pressure, speed = maps(vortices, lats[:, None], lons, hours)
    return dataset(pressure, speed, ("lat", "lon"), {"lat": lats, "lon": lons}, hours)


def dataset(pressure, speed, dims, coords, hours=HOURS):
    dims = "init", "lead", *dims
    return xr.Dataset(
        {
            "msl": (dims, pressure[None], {"units": "Pa"}),
            "u10": (dims, 0.6 * speed[None], {"units": "m/s"}),
            "v10": (dims, -0.8 * speed[None], {"units": "m/s"}),
        },
        {"init": [START], "lead": hours * HOUR} | coords,
        {"simulated": "true"},
    )


def analysis(run):
    single = run.isel(init=0, drop=True)
    return single.assign_coords(lead=START + single.lead.values).rename(lead="time")


def best_track(hours=HOURS, **storms):
    rows = [
        (name, START + hour * HOUR, *vortex.at(hour), 1010 - vortex.depth, vortex.peak)
        for name, vortex in storms.items()
        for hour in hours
    ]
    return pd.DataFrame(rows, columns=["sid", "iso_time", "lat", "lon", "usa_pres", "usa_wind"])


def misses(table, vortex):
    return great_circle_km(table.lat, table.lon, *vortex.at(table.lead_hours)).to_numpy()


def assert_follows(table, vortex, km=3, hours=HOURS, end="data_ended"):
    assert table.lead_hours.tolist() == list(hours)
    assert misses(table, vortex).max() < km
    assert table.end.tolist() == [""] * (len(table) - 1) + [end]


@pytest.fixture(scope="module")
def plain():
    return forecast(Vortex())


def test_centre_pressure_wind_and_radii(plain):
    table = tailcast.track(plain, start=(START, 15.9, 139.5))  # 110 km off.
    assert_follows(table, Vortex(), km=1.5)
    np.testing.assert_allclose(
        table.pressure_hpa, plain.msl[0].min(("lat", "lon")) / 100, atol=0.01
    )
    np.testing.assert_allclose(table.wind_kt, 100, atol=3)
    np.testing.assert_allclose(table.rmw_km, 90, atol=3)
    for threshold in (34, 50, 64):
        radii = table[[f"r{threshold}_{q}_km" for q in QUADRANTS]]
        np.testing.assert_allclose(radii, 90 * 100 / threshold, atol=1.5)
    assert table.simulated.all()


@pytest.mark.parametrize("sign", [1, -1])
def test_quadrants_of_a_lopsided_storm_in_each_hemisphere(sign):
    vortex = Vortex(lat=15.1 * sign, north=0.08 * sign, peak=60, lopsided=0.3)
    table = tailcast.track(forecast(vortex, lat=sorted((2 * sign, 32 * sign))), start=vortex.start)
    assert_follows(table, vortex)
    # A quadrant's radius is the farthest reach in it: along its side, for all but the north-east.
    sides = 1 + 0.3 * np.cos(np.radians([0, 45, 135, 45]))
    radii = table[[f"r34_{q}_km" for q in QUADRANTS]]
    # The nearest points lie up to a cell from that side, so they mostly fall short of it.
    errors = radii.to_numpy() - 90 * 60 * sides / 34
    assert errors.min() > -0.6 * 28 and errors.max() < 5
    assert (table.r50_sw_km == 0).all()
    assert (table.r64_ne_km > 90).all()


@pytest.mark.parametrize("seed", range(8))
def test_any_storm_on_any_layout_of_a_global_grid(seed):
    rng = np.random.default_rng(seed)
    step = rng.choice([1.0, 1.5, 2.5])
    east = rng.choice([-0.3, 0.3])  # Half cross the date line, and half the prime meridian.
    lat, lon = rng.uniform(-60, 60), 180 * (seed % 2) - east * rng.uniform(10, 40)
    vortex = Vortex(lat, lon, rng.uniform(-0.2, 0.2), east, size=200 * step, rmw=150)
    data = forecast(vortex, lat=(-90, 90), lon=(0, 360 - step), step=step)
    table = tailcast.track(data, start=vortex.start)
    assert_follows(table, vortex, km=12 * step)
    assert table.lon.abs().max() <= 180
    western = data.assign_coords(lon=(data.lon + 180) % 360 - 180)
    for layout in (
        data.isel(lat=slice(None, None, -1)),
        western,
        western.sortby("lon").transpose("lon", "lead", "lat", "init"),
        data.assign(msl=(data.msl / 100).assign_attrs(units="hPa")),
        data.assign(msl=data.msl.drop_attrs()),
    ):
        pd.testing.assert_frame_equal(tailcast.track(layout, start=vortex.start), table, atol=0.11)


def test_a_regional_grid_across_the_date_line():
    vortex = Vortex(lat=-15.1, lon=177.2, north=-0.05, east=0.15)
    data = forecast(vortex, lat=(-28, -5), lon=(165, 195))
    data["lon"] = (data.lon + 180) % 360 - 180
    assert_follows(tailcast.track(data.sortby("lon"), start=vortex.start), vortex)


def test_a_fine_grid_with_hourly_maps():
    vortex, hours = Vortex(size=40, rmw=25), np.arange(4)
    data = forecast(vortex, lat=(12, 19), lon=(136, 143), step=0.03, hours=hours)
    table = tailcast.track(data, start=vortex.start)
    assert_follows(table, vortex, km=0.5, hours=hours)
    np.testing.assert_allclose(table.r34_se_km, 25 * 100 / 34, atol=1)


@pytest.mark.parametrize("kind", ["curvilinear", "unstructured"])
def test_other_grids(kind):
    vortex, hours = Vortex(east=-0.3), np.arange(0, 73, 6)
    y, x = np.mgrid[-12:12:0.3, -12:12:0.3]
    lat, lon = 17 + y + 0.1 * x, 137 + x - 0.1 * y
    dims = ("y", "x")
    if kind == "unstructured":
        order = np.random.default_rng(0).permutation(lat.size)
        lat, lon, dims = lat.ravel()[order], lon.ravel()[order], ("values",)
    coords = {"latitude": (dims, lat), "longitude": (dims, lon)}
    data = dataset(*maps([vortex], lat, lon, hours), dims, coords, hours)
    table = tailcast.track(data, start=vortex.start)
    assert_follows(table, vortex, hours=hours[:8], end="left_grid")
    np.testing.assert_allclose(table.r34_nw_km[:6], 90 * 100 / 34, atol=2)


def test_two_storms_close_together_keep_their_own_tracks():
    deep, weak = Vortex(), Vortex(lon=144.3, depth=18, peak=50)  # 450 km behind.
    table = tailcast.track(forecast(deep, weak), best_track=best_track(A=deep, B=weak))
    assert_follows(table[table.storm_id == "A"], deep)
    assert_follows(table[table.storm_id == "B"], weak, km=6)


def test_a_dying_storm_does_not_jump_to_its_neighbour():
    deep, dying = Vortex(), Vortex(lon=143.5, depth=25, life=24)
    table = tailcast.track(forecast(deep, dying), start=dying.start)
    assert_follows(table, dying, km=25, hours=[0, 6, 12, 18], end="merged")


def test_wind_that_runs_into_another_storm_has_no_radius():
    ours, other = Vortex(), Vortex(lon=144.9)
    table = tailcast.track(forecast(ours, other), start=ours.start)
    assert table.r34_ne_km.isna().all()
    np.testing.assert_allclose(table.r34_nw_km, 90 * 100 / 34, atol=2)


def test_decay():
    vortex = Vortex(life=30)
    table = tailcast.track(forecast(vortex), start=vortex.start)
    assert_follows(table, vortex, hours=[0, 6, 12, 18, 24], end="dissipated")
    assert table.r34_ne_km.iloc[-1] == 0


def test_noise_neither_misleads_nor_prolongs_a_track():
    vortex = Vortex(life=30)
    data = forecast(vortex)
    data["msl"] += np.random.default_rng(0).normal(0, 10, data.msl.shape)
    table = tailcast.track(data, start=vortex.start)
    assert_follows(table, vortex, km=8, hours=[0, 6, 12, 18, 24], end="dissipated")


def test_a_centre_midway_between_equal_values():
    vortex = Vortex(lat=15, lon=140.125, north=0, east=0)
    assert_follows(tailcast.track(forecast(vortex), start=vortex.start), vortex, km=1)


def test_leaving_a_regional_grid():
    vortex = Vortex(east=-0.25)
    table = tailcast.track(forecast(vortex, lon=(132, 150)), start=vortex.start)
    assert_follows(table, vortex, hours=[0, 6, 12, 18, 24], end="left_grid")
    assert table.r34_nw_km.notna().tolist() == [True] * 4 + [False]  # Never a cut-off radius.


def test_missing_values(plain):
    data = plain.copy(deep=True)
    data.msl[0, 2] = np.nan
    data.msl[0, 4] = data.msl[0, 4].where(data.msl[0, 4] > 97_000)  # A hole over the centre.
    data.u10[0, 1] = np.nan
    table = tailcast.track(data, start=Vortex().start)
    assert_follows(table, Vortex(), hours=[0, 6, 18, 30, 36, 42, 48])
    assert table.lead_hours[table.wind_kt.isna()].tolist() == [6]
    assert table.filter(like="_km").iloc[1].isna().all()
    data.msl[0, 2:6] = np.nan
    table = tailcast.track(data, start=Vortex().start)
    assert_follows(table, Vortex(), hours=[0, 6], end="missing_data")


def test_a_fast_storm_in_twelve_hourly_maps_without_lead_zero():
    vortex, hours = Vortex(lat=8, north=0.35, east=-0.25), np.arange(12, 49, 12)
    table = tailcast.track(forecast(vortex, hours=hours), start=vortex.start)
    assert_follows(table, vortex, hours=hours)


def ensemble():
    """Two starts of three members. The last member lacks the storm."""
    members = [Vortex(), Vortex(north=0.02), Vortex(depth=0, peak=0)]
    later = [replace(v, lat=Vortex().at(12)[0], lon=Vortex().at(12)[1]) for v in members]
    runs = [xr.concat([forecast(v, step=0.5) for v in vs], "member") for vs in (members, later)]
    runs[1]["init"] = [START + 12 * HOUR]
    return xr.concat(runs, "init"), {0: members, 12: later}


@pytest.mark.parametrize("chunks", [None, {"lead": 1, "lat": 10}, {"lead": 4, "lat": 7, "lon": 9}])
def test_each_start_and_member_is_tracked(chunks, tmp_path):
    data, truths = ensemble()
    if chunks:
        shape = tuple(chunks.get(dim, size) for dim, size in data.msl.sizes.items())
        data.to_netcdf(tmp_path / "f.nc", encoding={name: {"chunksizes": shape} for name in data})
    table = tailcast.track(tmp_path / "f.nc" if chunks else data, best_track=best_track(A=Vortex()))
    tracks = table.groupby(["init_time", "member"])
    assert len(tracks) == 6
    for (init, member), rows in tracks:
        if member == 2:
            assert rows.end.tolist() == ["not_found"]
            assert rows.lat.isna().all()
        else:
            assert_follows(rows, truths[(init - START) // HOUR][member], km=6)
            np.testing.assert_allclose(rows.r34_sw_km, 90 * 100 / 34, atol=7)


@pytest.mark.parametrize("first", [0, 1])
def test_nothing_after_the_start_is_taken_from_the_best_track(plain, first):
    plain = plain.isel(lead=slice(first, None))
    misleading = best_track(A=Vortex(north=-0.1, east=0.2, depth=5))
    pd.testing.assert_frame_equal(
        tailcast.track(plain, best_track=misleading),
        tailcast.track(plain, best_track=best_track([0], A=Vortex())),
    )


def test_an_analysis_takes_a_storm_up_when_it_appears_and_after_losing_it(plain):
    data = analysis(plain).copy(deep=True)
    data.msl[[0, 5]] = 101_000
    table = tailcast.track(data, best_track=best_track(A=Vortex(), FAR=Vortex(lon=-60)))
    assert ((table.valid_time - START) / HOUR).tolist() == [6, 12, 18, 24, 36, 42, 48]
    assert table.lead_hours.tolist() == [0, 6, 12, 18, 0, 6, 12]
    assert table.end[table.end != ""].tolist() == ["dissipated", "data_ended"]
    assert "off the grid or at its edge: FAR." in table.attrs["notes"][-1]


def test_only_the_band_and_leads_of_a_living_storm_are_read(monkeypatch):
    vortex, reads = Vortex(life=18, size=250), []
    fields = run.open_fields(
        forecast(vortex, lat=(-90, 90), lon=(0, 359), step=1, hours=np.arange(0, 121, 6))
    )
    for name, field in fields.items():

        def read(times, leads, points, name=name, field=field):
            reads.append((name, leads.max(), (points.stop - points.start) / field.space.size))
            return field.read(times, leads, points)

        fields[name] = replace(field, read=read)
    monkeypatch.setattr(run, "open_fields", lambda source: fields)
    tailcast.track("ignored", start=vortex.start)
    assert {name for name, *_ in reads} == {"mean_sea_level_pressure", "10m_wind_speed"}
    assert max(lead for _, lead, _ in reads) < 12  # It is gone at 3, and 8 may be read ahead.
    assert max(share for *_, share in reads) < 0.25


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.drop_vars("msl"), "no mean sea level pressure"),
        (lambda d: d.isel(lat=slice(3)), "needs a grid"),
        (lambda d: d.isel(lead=[5, 6]), "goes 30 h without a map"),
        (lambda d: d.assign(msl=d.msl.assign_attrs(units="hPa")), "implausible"),
        (lambda d: d.assign(msl=d.msl.where(d.lat != 15, -9999)), "implausible"),
        (lambda d: d.assign(msl=d.msl.expand_dims(member=2)), "wind and pressure differ"),
        (lambda d: d.expand_dims(quantile=[0.1, 0.9]), "quantiles"),
        (lambda d: d.assign(msl=d.msl * 0 + 101_000), "no closed low near"),
        (lambda d: d.assign(msl=d.msl * np.nan), "missing values around"),
        (lambda d: d.assign_coords(lon=d.lon + 90), "does not cover"),
    ],
)
def test_unusable_fields_are_refused(plain, change, message, tmp_path):
    with pytest.raises(InputError, match=message):
        tailcast.track(change(plain), start=Vortex().start, output=tmp_path / "tracks.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either --best-track"),
        ({"start": "2024-09-01,15,140", "best_track": "b.csv"}, "either --best-track"),
        ({"start": "2024-09-01,140,15"}, "is not a time, a latitude"),
        ({"start": "2024-09-01,15"}, "is not a time, a latitude"),
        ({"start": "2024-09-01,-15S,140"}, "is not a time, a latitude"),
        ({"start": "Sunday,15,140"}, "is not a date"),
        ({"start": "2024-09-01T06,15,140"}, "The nearest is 2024-09-01T00:00"),
        ({"best_track": best_track([6], A=Vortex())}, "has no position at a start"),
        ({"start": "2024-09-01,15,140", "output": "tracks.nc"}, "CSV"),
    ],
)
def test_unusable_options_are_refused(plain, options, message):
    with pytest.raises(InputError, match=message):
        tailcast.track(plain, **options)


def test_the_command_writes_the_table_and_never_overwrites(plain, command, tmp_path):
    plain.to_netcdf(source := tmp_path / "run.nc")
    arguments = "track", source, "--from", "2024-09-01,15N,140E", "-o", tmp_path / "tracks.csv"
    status, out, _ = command(*arguments)
    assert status == 0
    assert all(text in out for text in ("Simulated", "2024090100_15N_140E", "end of the data"))
    written = (tmp_path / "tracks.csv").read_text()
    assert_follows(pd.read_csv(tmp_path / "tracks.csv").fillna({"end": ""}), Vortex())
    status, _, messages = command(*arguments)
    assert (status, "already exists" in messages) == (2, True)
    assert (tmp_path / "tracks.csv").read_text() == written


def test_a_storm_id_is_not_written_as_a_formula(plain, tmp_path):
    tailcast.track(plain, best_track=best_track(**{"=1+1": Vortex()}), output=tmp_path / "t.csv")
    assert set(pd.read_csv(tmp_path / "t.csv").storm_id) == {"'=1+1"}


@pytest.mark.parametrize("hours", [HOURS, HOURS[1:]], ids=["lead 0", "no lead 0"])
@pytest.mark.slow
def test_from_fields_to_scores_in_two_commands(command, tmp_path, hours):
    # The forecast has the true storm 30 hPa too shallow, and drifts north of it.
    truth, model = Vortex(east=0, depth=80), Vortex(north=0.1, east=0)
    runs = [forecast(v, hours=hours) for v in (model, model, replace(model, depth=0, peak=0))]
    xr.concat(runs, "member").to_netcdf(fields := tmp_path / "fields.nc")
    best_track(**{"2024245N15140": truth}).to_csv(best := tmp_path / "best.csv", index=False)
    for name, start in {"a": ("--best-track", best), "b": ("--from", "2024-09-01,15,140")}.items():
        assert command("track", fields, *start, "-o", tmp_path / f"{name}.csv")[0] == 0
    tables = (f"{name}={tmp_path / name}.csv" for name in "ab")
    status, _, messages = command("cyclones", *tables, "--best-track", best, "-o", tmp_path / "run")
    assert status == 0, messages
    scores = pd.read_csv(tmp_path / "run/scores.csv").query("lead_hours == 48 and metric == 'mae'")
    values = scores.set_index(["variable", "model"]).value
    assert values["track"].to_dict() == pytest.approx(dict.fromkeys("ab", 0.96 * 111.2), abs=2)
    assert values["USA_PRES"].to_dict() == pytest.approx(dict.fromkeys("ab", 30), abs=2)


@pytest.mark.slow
def test_the_cone_of_a_storm_with_no_best_track(command, tmp_path):
    # Members stray north and south of the truth, by 0, 0.48 and 0.96 degrees after two days.
    grid = {"step": 0.5, "lon": (130, 150)}
    vortices = [Vortex(east=0, north=0.08 + 0.01 * i) for i in range(-2, 3)]
    runs = [forecast(each, hours=HOURS[2::2], **grid) for each in vortices]
    xr.concat(runs, "member").to_netcdf(fields := tmp_path / "fields.nc")
    truth, seen, tracks = forecast(vortices[2], **grid), tmp_path / "seen.csv", tmp_path / "t.csv"
    tailcast.track(analysis(truth), start="2024-09-01,15,140", output=seen)
    status, out, _ = command("track", fields, "--best-track", seen, "-o", tracks)
    assert status == 0

    cone = tailcast.cyclones.ensemble_cone(pd.read_csv(tracks))
    np.testing.assert_allclose(cone.radius_km, 0.02 * 111.2 * HOURS[2::2], atol=3)
    np.testing.assert_allclose(cone.lat, 15.1 + 0.08 * HOURS[2::2], atol=0.03)
    last = cone.iloc[-1]
    assert f"48 5 {last.lat:.1f} 140.1 {last.radius_km:.0f}" in " ".join(out.split()), out
    scored = tailcast.cyclones.verify({"a": tracks}, best_track=seen).arrays.cone_ensemble
    np.testing.assert_allclose(scored.sel(lead_hours=HOURS[2::2])[0, 0], cone.radius_km, atol=0.01)


def test_a_cone_counts_the_members_left_and_needs_three():
    keys = {"storm_id": "a", "init_time": START, "lead_hours": [0, 0, 0, 0, 6, 6]}
    places = {"lat": [0, 0, 0, np.nan, 1, 1], "lon": [179, 180, -179, np.nan, 170, 170]}
    table = pd.DataFrame(keys | places | {"member": [0, 1, 2, 3, 0, 1]})
    cone = tailcast.cyclones.ensemble_cone(table)
    assert cone.members.tolist() == [3, 2]
    np.testing.assert_allclose(cone.lon.abs(), [180, 170])
    np.testing.assert_allclose(cone.radius_km, [111.2, np.nan], atol=0.1)
    with pytest.raises(InputError, match="ensemble"):
        tailcast.cyclones.ensemble_cone(table.drop(columns="member"))


def test_hagibis(shared_data):
    table = tailcast.track(
        shared_data / "grids/typhoon_hagibis_2019_msl_0p25.nc",
        best_track=shared_data / "cyclones/ibtracs_usa_slim_2014_2024.csv.gz",
    )
    assert table.storm_id.tolist() == ["2019278N16165"] * 2
    assert table.pressure_hpa.round().tolist() == [963, 959]
    # JTWC's positions at 00 UTC, and midway to 06 UTC.
    assert great_circle_km(table.lat, table.lon, [19.8, 20.2], [140.4, 140.15]).max() < 30
    assert "wind_kt" not in table
    assert "no 10 m wind" in table.attrs["notes"][0]


def test_the_coral_sea_low(shared_data):
    source = shared_data / "grids/era5_global_2p5deg_6h_djf2025-26.nc"
    table = tailcast.track(source, start="2026-01-18T06,-17.5,157.5").set_index("lead_hours")
    later = table.loc[48]
    assert later.pressure_hpa == pytest.approx(990.5, abs=0.05)
    assert max(abs(later.lat + 22.5), abs(later.lon - 162.5)) < 1.25  # In that grid cell.
    assert (np.diff(table.index) == 6).all()
    # Vorticity, which the tracker does not use, is strongly cyclonic once the low has formed.
    with xr.open_dataset(source) as era5:
        for fix in table.loc[12:].itertuples():
            near = era5.vo850.sel(time=fix.valid_time, latitude=slice(fix.lat + 3, fix.lat - 3))
            assert near.sel(longitude=slice(fix.lon - 3, fix.lon + 3)).min() < -1e-4


@pytest.mark.parametrize("step", [12, 24])
def test_without_lead_zero_a_track_does_not_take_the_next_storm(step):
    ahead, behind = Vortex(), Vortex(lon=144.3, depth=18, peak=50)
    hours, best = np.arange(step, 49, step), best_track([-6, 0], A=ahead, B=behind)
    table = tailcast.track(forecast(ahead, behind, hours=hours), best_track=best)
    assert_follows(table[table.storm_id == "A"], ahead, hours=hours)
    assert_follows(table[table.storm_id == "B"], behind, km=6, hours=hours)
    table = tailcast.track(forecast(behind, hours=hours), best_track=best)  # The model lacks A.
    assert table.end[table.storm_id == "A"].tolist() == ["not_found"]


def test_without_lead_zero_or_motion_two_lows_in_reach_are_not_guessed_between():
    ahead, behind = Vortex(), Vortex(lat=13.2, lon=143.2, depth=18, peak=50)
    far, hours = Vortex(lat=24, lon=128), np.array([24, 48])
    run = forecast(ahead, behind, far, lat=(2, 36), lon=(114, 152), step=0.5, hours=hours)
    assert great_circle_km(*behind.at(24), ahead.lat, ahead.lon) < 10  # Just where the first began.
    with pytest.raises(InputError, match="Include lead 0"):
        tailcast.track(run, start=ahead.start)
    table = tailcast.track(run, best_track=best_track([0], A=ahead, F=far))
    assert table.end[table.storm_id == "A"].tolist() == ["ambiguous"]
    assert "start of A" in table.attrs["notes"][-1]
    assert_follows(table[table.storm_id == "F"], far, km=8, hours=hours)


def test_a_spur_is_not_another_storm(plain):
    best = best_track([0], A=Vortex(), B=Vortex(lat=15.4)).assign(track_type=["main", "spur-other"])
    assert set(tailcast.track(plain, best_track=best).storm_id) == {"A"}


def test_a_lopsided_storms_radii_converge_on_a_fine_grid():
    vortex = Vortex(peak=60, lopsided=0.3)
    data = forecast(vortex, lat=(10, 20), lon=(135, 145), step=0.05, hours=np.arange(1))
    radii = tailcast.track(data, start=vortex.start)[[f"r34_{q}_km" for q in QUADRANTS]]
    sides = 1 + 0.3 * np.cos(np.radians([0, 45, 135, 45]))
    np.testing.assert_allclose(radii.iloc[0], 90 * 60 * sides / 34, atol=2)
