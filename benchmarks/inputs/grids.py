"""A global forecast of wind speed and its truth, in any size and format.

Starts and leads are one step apart, and the truth begins at the first start. So lead number `l` of
start number `s` is verified by the truth's time number `s + l + 1`.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

VARIABLE = "10m_wind_speed"
FIRST = np.datetime64("2020-01-01", "ns")
SIMULATED = {"simulated": "true"}


@dataclass(frozen=True)
class Archive:
    starts: int
    leads: int = 8
    members: int = 50  # 1 is a deterministic model, with no member axis.
    rows: int = 121
    step_hours: int = 12
    dtype: str = "float32"
    store: str = "blosc"  # Or zstd, netcdf, files (a NetCDF file for each start) or grib.
    chunk: tuple[int, int] = (1, 1)  # Starts and leads in a Zarr chunk.
    missing: float = 0  # The share of members and of observations that are NaN.
    truth_rows: int | None = None  # For a truth on another grid.
    stations: int = 0  # For a truth at stations.
    period: int | None = None  # After so many starts the weather repeats, in linked files.
    copied: bool = False  # Copies in place of links, so that the page cache cannot hold them.

    @property
    def forecast(self) -> str:
        names = {"netcdf": "forecast.nc", "files": "forecast-*.nc", "grib": "forecast-*.grib"}
        return names.get(self.store, "forecast.zarr")

    @property
    def truth(self) -> str:
        return "truth" + Path(self.forecast).suffix

    def __str__(self) -> str:
        sizes = self.starts, self.leads, self.members, self.rows * (2 * self.rows - 2)
        size = np.prod(sizes) * np.dtype(self.dtype).itemsize / 1e6
        text = f"{size / 1e3:.1f} GB" if size >= 1000 else f"{size:.0f} MB"
        return f"{' x '.join(f'{size:,}' for size in sizes)}, {text}"


def place(rows: int) -> dict[str, np.ndarray]:
    columns = 2 * rows - 2
    return {"latitude": np.linspace(-90, 90, rows), "longitude": np.arange(columns) * 360 / columns}


def labelled(values: np.ndarray, axes: dict[str, np.ndarray]) -> xr.Dataset:
    return xr.Dataset({VARIABLE: (tuple(axes), values, {"units": "m/s"})}, axes, SIMULATED)


class _Weather:
    """Waves that drift, plus noise in full precision. Members and truth are exchangeable."""

    def __init__(self, spec: Archive) -> None:
        self.spec, self.rng = spec, np.random.default_rng(0)
        self.period = spec.period or spec.starts + spec.leads
        self.phases = self.rng.uniform(0, 2 * np.pi, (self.period, 2))
        # Slices of one pool are much cheaper than new draws.
        size = spec.members * spec.rows * (2 * spec.rows - 2) + 4_000_000
        self.noise = 1.5 * self.rng.standard_normal(size, spec.dtype)
        self.noise[self.rng.random(size, "f4") < spec.missing] = np.nan
        self.offsets = self.rng.integers(4_000_000, size=(self.period, spec.leads + 1))

    def signal(self, time: int, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        north, east = self.phases[time % self.period]
        waves = np.sin(np.radians(7 * lat) + north) * np.cos(np.radians(5 * lon) + east)
        return (9 + 5 * waves).astype(self.spec.dtype)

    def draw(
        self, time: int, lead: int, members: int, lat: np.ndarray, lon: np.ndarray
    ) -> np.ndarray:
        signal, first = self.signal(time, lat, lon), self.offsets[time % self.period, lead]
        noise = self.noise[first : first + members * signal.size]
        return np.abs(signal + noise.reshape(members, *signal.shape))

    def run(self, start: int) -> np.ndarray:
        """(lead, member, lat, lon), without the member axis if there is only one."""
        (lat, lon), members = place(self.spec.rows).values(), self.spec.members
        leads = range(1, self.spec.leads + 1)
        maps = np.stack([self.draw(start + n, n, members, lat[:, None], lon) for n in leads])
        return maps if members > 1 else maps[:, 0]

    def truth(self, times: np.ndarray) -> xr.Dataset:
        if count := self.spec.stations:
            lat, lon = self.rng.uniform(-60, 80, count), self.rng.uniform(0, 350, count)
            axes = {"station": np.char.add("S", np.arange(count).astype(str))}
            where = {"latitude": ("station", lat), "longitude": ("station", lon)}
        else:
            axes, where = place(self.spec.truth_rows or self.spec.rows), {}
            lat, lon = axes["latitude"][:, None], axes["longitude"]
        values = np.concatenate([self.draw(time, 0, 1, lat, lon) for time in range(times.size)])
        return labelled(values, {"time": times} | axes).assign_coords(where)


def archive(folder: Path, spec: Archive) -> None:
    weather = _Weather(spec)
    times = FIRST + np.arange(spec.starts + spec.leads) * np.timedelta64(spec.step_hours, "h")
    axes = {"time": times[: spec.starts], "step": times[1 : spec.leads + 1] - FIRST}
    axes |= ({"number": np.arange(spec.members)} if spec.members > 1 else {}) | place(spec.rows)
    write = {"netcdf": _netcdf, "files": _netcdf, "grib": _grib}.get(spec.store, _zarr)
    write(folder, weather, axes, weather.truth(times))


def _zarr(folder: Path, weather: _Weather, axes: dict, truth: xr.Dataset) -> None:
    import numcodecs
    import zarr

    spec, shape = weather.spec, [axis.size for axis in axes.values()]
    codec = numcodecs.Zstd(1) if spec.store == "zstd" else numcodecs.Blosc("lz4", 5, 1)
    chunks = max(1, 100_000 // truth[VARIABLE][0].size), *truth[VARIABLE].shape[1:]
    encoding = {VARIABLE: {"chunks": chunks, "compressors": codec}}
    truth.to_zarr(folder / spec.truth, zarr_format=2, encoding=encoding)
    store = folder / spec.forecast
    xr.Dataset(coords=axes, attrs=SIMULATED).to_zarr(store, zarr_format=2, consolidated=False)
    array = zarr.open_group(store).create_array(
        VARIABLE,
        shape=shape,
        chunks=(*spec.chunk, *shape[2:]),
        dtype=spec.dtype,
        fill_value=np.nan,
        compressors=codec,
        attributes={"_ARRAY_DIMENSIONS": list(axes), "units": "m/s"},
    )
    zarr.consolidate_metadata(store)
    made = min(spec.starts, weather.period)
    for first in range(0, made, spec.chunk[0]):
        last = min(first + spec.chunk[0], made)
        array[first:last] = np.stack([weather.run(start) for start in range(first, last)])
    for start in range(made, spec.starts):
        for path in list((store / VARIABLE).glob(f"{start % made}.*")):
            twin = path.with_name(f"{start}.{path.name.partition('.')[2]}")
            shutil.copyfile(path, twin) if spec.copied else twin.hardlink_to(path)


def _netcdf(folder: Path, weather: _Weather, axes: dict, truth: xr.Dataset) -> None:
    spec = weather.spec
    truth.to_netcdf(folder / spec.truth)
    forecast = labelled(np.stack([weather.run(start) for start in range(spec.starts)]), axes)
    if spec.store == "netcdf":
        forecast.to_netcdf(folder / spec.forecast)
        return
    for start in range(spec.starts):
        forecast.isel(time=[start]).to_netcdf(folder / spec.forecast.replace("*", f"{start:04}"))


def _grib(folder: Path, weather: _Weather, axes: dict, truth: xr.Dataset) -> None:
    """A file for each start, with simple packing in 16 bits."""
    import eccodes

    spec, step = weather.spec, float(axes["longitude"][1])
    grid = {
        "Ni": axes["longitude"].size,
        "Nj": spec.rows,
        "jScansPositively": 1,
        "latitudeOfFirstGridPointInDegrees": -90,
        "latitudeOfLastGridPointInDegrees": 90,
        "longitudeOfFirstGridPointInDegrees": 0,
        "longitudeOfLastGridPointInDegrees": 360 - step,
        "iDirectionIncrementInDegrees": step,
        "jDirectionIncrementInDegrees": step,
        "shortName": "10si",
    }

    def template(**keys: int) -> int:
        handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
        for key, value in (keys | grid).items():
            eccodes.codes_set(handle, key, value)
        return handle

    def message(handle: int, values: np.ndarray, time: np.datetime64, **keys: int) -> bytes:
        day, hour = np.datetime_as_string(time, "h").replace("-", "").split("T")
        keys |= {"dataDate": int(day), "dataTime": 100 * int(hour), "bitsPerValue": 16}
        for key, value in keys.items():
            eccodes.codes_set(handle, key, value)
        eccodes.codes_set_values(handle, values.ravel().astype(float))
        return eccodes.codes_get_message(handle)

    analysis = template(typeOfProcessedData=0)
    maps = zip(truth[VARIABLE].values, truth.time.values, strict=True)
    (folder / spec.truth).write_bytes(b"".join(message(analysis, *pair) for pair in maps))
    member = template(productDefinitionTemplateNumber=1, typeOfProcessedData=4)
    for start, time in enumerate(axes["time"]):
        run = weather.run(start)
        with (folder / spec.forecast.replace("*", f"{start:04}")).open("wb") as file:
            for lead, number in np.ndindex(run.shape[:2]):
                keys = {"step": spec.step_hours * (lead + 1), "number": number + 1}
                file.write(message(member, run[lead, number], time, **keys))
