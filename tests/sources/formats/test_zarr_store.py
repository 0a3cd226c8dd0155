import json
from concurrent.futures import ThreadPoolExecutor

import numcodecs
import numpy as np
import pytest
import zarr
from sources.samples import START, flat, forecast, hours
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, GzipCodec, TransposeCodec

from tailcast.errors import InputError
from tailcast.sources import Chunks, decoded, open_fields
from tailcast.sources.formats import folders

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
MAPS, TILES = (1, 1, 5, 5, 6), (3, 2, 2, 2, 4)
ENCODINGS = {
    "2 blosc": (2, {"compressors": numcodecs.Blosc()}),
    "2 zstd": (2, {"compressors": numcodecs.Zstd()}),
    "2 raw": (2, {"compressors": None}),
    "2 filtered": (2, {"compressors": numcodecs.Zlib(), "filters": [numcodecs.Shuffle(4)]}),
    "3 zstd": (3, {}),
    "3 blosc": (3, {"compressors": BloscCodec()}),
    "3 checked": (3, {"compressors": [GzipCodec(), Crc32cCodec()]}),
    "3 big-endian": (3, {"serializer": BytesCodec(endian="big")}),
    "3 transposed": (3, {"filters": [TransposeCodec(order=(4, 3, 2, 1, 0))]}),
    "3 sharded": (3, {"shards": True}),
}


def write(path, data, kind="2 blosc", chunks=MAPS, **more):
    version, encoding = ENCODINGS[kind]
    encoding = {"chunks": chunks, **encoding, **more}
    if "shards" in encoding:
        encoding["shards"] = tuple(2 * size for size in chunks)
    data.to_zarr(path, zarr_format=version, encoding={"t2m": encoding})
    return path


def read(path):
    return open_fields(path)["2m_temperature"]


def any_requests_match(field, expected, seed, count=25):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        times, leads = (np.unique(rng.integers(size, size=3)) for size in expected.shape[:2])
        points = slice(*np.sort(rng.choice(31, 2, replace=False)).tolist())
        wanted = expected[times][:, leads][..., points]
        np.testing.assert_array_equal(field.read(times, leads, points), wanted)


@pytest.mark.parametrize("chunks", [MAPS, TILES])
@pytest.mark.parametrize("kind", ENCODINGS)
def test_any_request_of_any_encoding(tmp_path, kind, chunks):
    data = forecast(starts=7)
    field = read(write(tmp_path / "a", data, kind, chunks))
    assert field.chunks == (Chunks() if chunks == MAPS else Chunks(3, 2, 12))
    any_requests_match(field, flat(data), seed=1, count=8)


@pytest.mark.slow
def test_threads_keep_their_own_buffers(tmp_path):
    data = forecast(starts=7)
    field = read(write(tmp_path / "a", data, chunks=TILES))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: any_requests_match(field, flat(data), seed), range(8)))


def test_requests_larger_than_the_cache_are_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr(decoded, "KEPT_BYTES", 3000)
    data = forecast(starts=7)
    any_requests_match(read(write(tmp_path / "a", data, chunks=TILES)), flat(data), seed=2)


@pytest.mark.parametrize("kind", ["2 blosc", "3 zstd"])
def test_a_chunk_is_decoded_once_and_returned_as_a_view(tmp_path, monkeypatch, kind):
    data = forecast(members=3000).transpose(..., "number")
    field = read(write(tmp_path / "a", data, kind, (1, 3, 5, 6, 3000)))
    reads, original = [], folders.Folder.read
    monkeypatch.setattr(folders.Folder, "read", lambda *a: reads.append(a[1]) or original(*a))
    first = field.read(np.array([1]), np.arange(3), slice(0, 30))
    second = field.read(np.array([1]), np.array([2]), slice(7, 9))
    assert len(reads) == 1
    assert np.shares_memory(first, second)
    np.testing.assert_array_equal(second[0, 0], data.t2m.values[1, 2, 1, 1:3].T)


def test_levels_of_one_array_do_not_overwrite_each_other(tmp_path):
    data = forecast("z").rename(number="level").assign_coords(level=[200, 300, 500, 700, 850])
    data.to_zarr(tmp_path / "a", encoding={"z": {"chunks": (1, 1, 1, 5, 6)}})
    fields, first = open_fields(tmp_path / "a"), np.zeros(1, int)
    upper = fields["geopotential_500"].read(first, first, slice(0, 30))
    fields["geopotential_850"].read(first, first, slice(0, 30))
    np.testing.assert_array_equal(upper.ravel(), data.z.values[0, 0, 2].ravel())


def test_fortran_order(tmp_path):
    data = forecast()
    path = write(tmp_path / "a", data)
    attributes = dict(zarr.open_array(path / "t2m").attrs)
    zarr.create_array(
        path / "t2m",
        data=data.t2m.values,
        chunks=TILES,
        order="F",
        zarr_format=2,
        attributes=attributes,
        overwrite=True,
    )
    np.testing.assert_array_equal(read(path).load(), flat(data))


@pytest.mark.parametrize("kind", ["2 blosc", "3 zstd"])
@pytest.mark.parametrize(
    "encoding", [{"_FillValue": -999.0}, {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -1}]
)
def test_fill_values_are_nan(tmp_path, kind, encoding):
    data = forecast()
    data.t2m[0, 0, 0, 0, 0] = np.nan
    values = read(write(tmp_path / "a", data, kind, **encoding)).load()
    np.testing.assert_allclose(values, flat(data), atol=0.0051)


@pytest.mark.parametrize("kind", ENCODINGS)
def test_a_cut_chunk_is_an_error(tmp_path, kind):
    path = write(tmp_path / "a", forecast(), kind)
    chunk = max(p for p in (path / "t2m").rglob("[0-9]*") if p.is_file())
    chunk.write_bytes(chunk.read_bytes()[:-12])
    with pytest.raises(InputError, match="is damaged"):
        read(path).load()


def test_an_absent_chunk_is_missing_where_the_store_says_so(tmp_path):
    path = write(tmp_path / "a", forecast())
    (path / "t2m/1.2.0.0.0").unlink()
    assert np.argwhere(np.isnan(read(path).load()).all((2, 3))).tolist() == [[1, 2]]


@pytest.mark.parametrize("kind", ["3 zstd", "3 sharded", "3 transposed"])
def test_an_absent_chunk_is_never_taken_for_zeros(tmp_path, kind):
    data = forecast()
    data.t2m[1, 2] = 0  # Zarr does not write a chunk that equals its fill value.
    path = write(tmp_path / "a", data, kind, fill_value=0.0)
    with pytest.raises(InputError, match=r"absent.*#absent_chunks=fill"):
        read(path).load()
    np.testing.assert_array_equal(read(f"{path}#absent_chunks=fill").load(), flat(data))
    assert np.isnan(read(f"{path}#absent_chunks=missing").load()[1, 2]).all()


def single_chunks(path, data, *names):
    data.to_zarr(path, encoding={name: {"chunks": (1,)} for name in names})
    return path


@pytest.mark.parametrize(
    ("cut", "chunk"),
    [
        ({"prediction_timedelta": [1]}, "prediction_timedelta/c/0"),
        ({"prediction_timedelta": 1}, "prediction_timedelta/c"),
        ({}, "prediction_timedelta/c/0"),
        ({}, "time/c/2"),
        ({}, "latitude/c/0"),
        ({}, "number/c/0"),
    ],
)
def test_a_lost_chunk_of_a_coordinate_is_an_error(tmp_path, cut, chunk):
    split = () if cut else ("time", "prediction_timedelta")
    path = single_chunks(tmp_path / "a", forecast().isel(cut), *split)
    (path / chunk).unlink()
    for suffix in ("", "#absent_chunks=missing"):
        with pytest.raises(InputError, match=f"chunk {chunk} of a coordinate is absent"):
            read(f"{path}{suffix}")


def test_a_lost_date_is_not_taken_for_1970(tmp_path):
    units = {"time": {"units": "hours since 1970-01-01"}}
    forecast(starts=1).to_zarr(tmp_path / "a", encoding=units)
    (tmp_path / "a/time/c/0").unlink()
    with pytest.raises(InputError, match="would read it as 0 hours since 1970"):
        read(tmp_path / "a")


def test_the_zeros_that_zarr_leaves_out_of_coordinates(tmp_path):
    data = forecast(starts=1, members=1).assign_coords(spatial_ref=0)
    data["prediction_timedelta"] = data.prediction_timedelta - data.prediction_timedelta[0].values
    path = single_chunks(tmp_path / "a", data, "prediction_timedelta")
    assert not any((path / name / "c/0").exists() for name in ("time", "prediction_timedelta"))
    field = read(path)
    assert (field.times.tolist(), hours(field.leads)) == ([START], [0, 6, 12])
    assert "the date in its units" in field.notes[0]
    # A lone lead of zero cannot be told from a lost one.
    lone = single_chunks(tmp_path / "b", data.isel(prediction_timedelta=[0]))
    with pytest.raises(InputError, match="add #absent_chunks=fill"):
        read(lone)
    assert hours(read(f"{lone}#absent_chunks=fill").leads) == [0]


def test_valid_times_show_whether_an_absent_step_is_zero(tmp_path):
    def saved(lead):
        data = forecast().isel(prediction_timedelta=0, number=0, drop=True)
        step = np.timedelta64(lead, "h")
        data = data.assign_coords(step=step, valid_time=("time", data["time"].values + step))
        return single_chunks(tmp_path / str(lead), data)

    assert hours(read(saved(0)).leads) == [0]
    ((lost := saved(6)) / "step/c").unlink()
    with pytest.raises(InputError, match="step/c of a coordinate is absent"):
        read(lost)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_zeros_are_data_even_if_zero_is_the_fill_value(tmp_path):
    data = forecast()
    data.t2m[0, 0, 0] = 0
    path = write(tmp_path / "a", data)
    edit(path / "t2m/.zarray", fill_value=0.0)
    np.testing.assert_array_equal(read(path).load(), flat(data))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"filters": [{"id": "pickle"}]}, "pickled"),
        ({"chunks": [10**6] * 5}, "over the limit"),
        ({"shape": [10**12, 3, 5, 5, 6]}, "over the limit"),
        ({"shape": [9, 3, 5, 5, 6]}, "different lengths"),
        ({"dtype": "?!"}, "not a readable Zarr"),
        ({"dtype": "<f8"}, "damaged"),
    ],
)
def test_bad_metadata(tmp_path, changes, message):
    path = write(tmp_path / "a", forecast())
    edit(path / "t2m/.zarray", **changes)
    with pytest.raises(InputError, match=message):
        read(path).load()


@pytest.mark.parametrize("kind", ["2 blosc", "3 zstd"])
def test_text_coordinates(tmp_path, kind):
    names = np.array(["e", "d", "c", "b", "a"], object)
    data = forecast().isel(longitude=0, drop=True).rename(latitude="station")
    data.assign_coords(station=names).to_zarr(tmp_path / "a", zarr_format=ENCODINGS[kind][0])
    assert read(tmp_path / "a").space.ids.tolist() == names.tolist()


@pytest.mark.parametrize("kind", ["2 blosc", "3 sharded"])
def test_urls(tmp_path, kind):
    import fsspec

    data, memory = forecast(), fsspec.filesystem("memory")
    memory.put(str(write(tmp_path / "a", data, kind)), f"/{tmp_path.name}", recursive=True)
    np.testing.assert_array_equal(read(f"memory://{tmp_path.name}").load(), flat(data))
    memory.rm(f"/{tmp_path.name}", recursive=True)


def test_messages_hide_credentials():
    with pytest.raises(InputError) as caught:
        open_fields("memory://me:secret@nothing/a.zarr?signature=secret")
    assert "secret" not in str(caught.value)
