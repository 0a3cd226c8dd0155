"""Valid but unusual Zarr and NetCDF files are read, or refused without being called damaged."""

import json
import subprocess
import sys

import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from sources.samples import flat, forecast

import tailcast
from tailcast.errors import InputError
from tailcast.sources import open_fields
from tailcast.sources.tracing import digest

TEMPERATURE = "2m_temperature"


def draw_lengths(generator, size, multiple=1):
    lengths = []
    while sum(lengths) < size:
        lengths.append(min(multiple * int(generator.integers(1, 4)), size - sum(lengths)))
    return lengths


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("layout", ["plain", "sharded", "transposed"])
def test_rectilinear_chunks_give_the_written_values(tmp_path, layout, seed):
    generator, path = np.random.default_rng(seed), tmp_path / "a.zarr"
    data = forecast(starts=10, leads=4, members=4).isel(latitude=slice(4))
    data.drop_vars("t2m").to_zarr(path, consolidated=False)
    multiple = 2 if layout == "sharded" else 1
    lengths = [draw_lengths(generator, size, multiple) for size in data.t2m.shape]
    options = {
        "plain": {"chunks": lengths},
        "sharded": {"chunks": (2,) * 5, "shards": lengths},
        "transposed": {
            "chunks": lengths,
            "filters": [zarr.codecs.TransposeCodec(order=(4, 3, 2, 1, 0))],
        },
    }[layout]
    with zarr.config.set({"array.rectilinear_chunks": True}):
        zarr.open_group(path).create_array(
            "t2m", data=data.t2m.values, dimension_names=data.t2m.dims, **options
        )
    field = open_fields(path)[TEMPERATURE]
    times, leads = np.array([1, 4, 8]), np.array([0, 2])
    expected = flat(data)[times][:, leads][..., 7:23]
    np.testing.assert_array_equal(field.read(times, leads, slice(7, 23)), expected)
    np.testing.assert_array_equal(field.load(), flat(data))


@pytest.mark.parametrize("version", [2, 3])
def test_an_unknown_codec_affects_only_its_array(tmp_path, version):
    path, data = tmp_path / "a.zarr", forecast().merge(forecast("d2m"))
    data.to_zarr(path, zarr_format=version, consolidated=False)
    document = path / "d2m" / (".zarray" if version == 2 else "zarr.json")
    metadata = json.loads(document.read_text())
    if version == 2:
        metadata["compressor"] = {"id": "novel"}
    else:
        metadata["codecs"][-1] = {"name": "novel"}
    document.write_text(json.dumps(metadata))
    fields = open_fields(path)
    np.testing.assert_array_equal(fields[TEMPERATURE].load(), flat(data.t2m))
    with pytest.raises(InputError, match=r"uses the codec '?novel'?, which is not installed"):
        fields["2m_dewpoint_temperature"].load()


@pytest.fixture(params=["netcdf", "zarr2", "zarr3", "memory"])
def write_tree(request, tmp_path):
    def write(datasets):
        tree = xr.DataTree.from_dict(datasets)
        if request.param == "memory":
            return tree
        if request.param == "netcdf":
            tree.to_netcdf(tmp_path / "tree", engine="netcdf4")
        else:
            tree.to_zarr(tmp_path / "tree", zarr_format=int(request.param[-1]), consolidated=False)
        return tmp_path / "tree"

    return write


def open_group(data, group):
    return open_fields(tailcast.Source(data, overrides={"group": group}))


def test_subgroups_inherit_coordinates(write_tree):
    surface, upper = forecast(), forecast("t850", seed=1)
    fields = open_fields(write_tree({"/": surface, "upper/air": upper.drop_vars(upper.coords)}))
    assert set(fields) == {TEMPERATURE, "temperature_850"}
    np.testing.assert_array_equal(fields[TEMPERATURE].load(), flat(surface))
    np.testing.assert_array_equal(fields["temperature_850"].load(), flat(upper))
    np.testing.assert_array_equal(fields["temperature_850"].times, surface.time)


def test_a_variable_in_two_subgroups_needs_the_override(write_tree):
    data = forecast()
    early, late = data.isel(time=[0, 1]), data.isel(time=[2, 3])
    tree = write_tree({"a": early, "b": late})
    with pytest.raises(InputError, match=r"groups a, b\. Add #group=a"):
        open_fields(tree)
    np.testing.assert_array_equal(open_group(tree, "b")[TEMPERATURE].load(), flat(late))
    np.testing.assert_array_equal(open_group(tree, "*")[TEMPERATURE].load(), flat(data))
    with pytest.raises(InputError, match="has no group 'c'"):
        open_group(tree, "c")


def test_the_root_group_takes_precedence_with_a_note(write_tree):
    tree = write_tree({"/": forecast(), "other": forecast(seed=1)})
    field = open_fields(tree)[TEMPERATURE]
    np.testing.assert_array_equal(field.load(), flat(forecast()))
    assert "Add #group=other" in " ".join(field.notes)


def test_cached_results_distinguish_groups(write_tree, tmp_path):
    tree = write_tree({"a": forecast(), "b": forecast(seed=1)})
    key = np.arange(4), np.arange(3), slice(0, 30)
    first, second = (digest(open_group(tree, g)[TEMPERATURE].trace(*key)) for g in "ab")
    assert first != second


def test_an_unreadable_subgroup_leaves_the_root_readable(tmp_path):
    forecast().to_zarr(tmp_path / "a.zarr", consolidated=False)
    zarr.open_group(tmp_path / "a.zarr").create_array("extra/unnamed", data=np.ones(3))
    field = open_fields(tmp_path / "a.zarr")[TEMPERATURE]
    assert "'extra/unnamed' does not name its axes" in " ".join(field.notes)


def test_two_dimensional_coordinates_named_like_their_dimensions(tmp_path):
    row, column = np.mgrid[:6, :7] * 0.1
    latitude = 45 + row + 0.1 * column
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as dataset:
        for name, size in {"time": 3, "lat": 6, "lon": 7}.items():
            dataset.createDimension(name, size)
        for name, dims, units, values in [
            ("time", ("time",), "hours since 2024-01-01", [0, 1, 2]),
            ("lat", ("lat", "lon"), "degrees_north", latitude),
            ("lon", ("lat", "lon"), "degrees_east", 10 + column - 0.1 * row),
            ("t2m", ("time", "lat", "lon"), "K", 280 + row),
        ]:
            dataset.createVariable(name, "f8", dims, zlib=True).units = units
            dataset[name][:] = values
    field = open_fields(tmp_path / "a.nc", "truth")[TEMPERATURE]
    np.testing.assert_allclose(field.space.lat, latitude.ravel())
    np.testing.assert_allclose(field.load()[2].ravel(), 280 + row.ravel())


def test_user_defined_types_do_not_block_other_variables(tmp_path):
    forecast().to_netcdf(tmp_path / "a.nc")
    with netCDF4.Dataset(tmp_path / "a.nc", "a") as dataset:
        record = dataset.createCompoundType(np.dtype([("a", "f4"), ("b", "i4")]), "record")
        dataset.createVariable("records", record, ("time", "number"))
        ragged = dataset.createVariable("lists", dataset.createVLType("i4", "list"), ("time",))
        ragged[0] = np.arange(3, dtype="i4")
    field = open_fields(tmp_path / "a.nc")[TEMPERATURE]
    np.testing.assert_array_equal(field.load(), flat(forecast()))


@pytest.mark.skipif(sys.platform == "win32", reason="HDF5 locks with flock on POSIX only")
@pytest.mark.slow
def test_a_file_that_another_process_is_writing(tmp_path):
    forecast().to_netcdf(path := tmp_path / "a.nc")
    code = "import netCDF4, sys; file = netCDF4.Dataset(sys.argv[1], 'a'); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", code, path], **pipes) as writer:
        writer.stdout.readline()
        try:
            with pytest.raises(InputError, match="open for writing elsewhere"):
                open_fields(path)
        finally:
            writer.communicate(b"\n")


@pytest.mark.slow
def test_string_labels_in_a_file_that_the_caller_holds_open(tmp_path):
    """In a subprocess, because the fault is a segmentation fault."""
    data = forecast().isel(latitude=0, longitude=0, drop=True).expand_dims(station=["a"])
    data.to_netcdf(tmp_path / "a.nc")
    code = (
        "import sys, tailcast, xarray; dataset = xarray.open_dataset(sys.argv[1])\n"
        "for _ in range(4): print(tailcast.open(sys.argv[1]).load().point.item())"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.nc"]).count(b"a") == 4


def test_masked_dask_chunks_are_missing():
    import dask.array

    data = forecast()
    masked = np.ma.masked_greater(data.t2m.values, 285)
    data["t2m"] = data.t2m.copy(data=dask.array.from_array(masked, asarray=False))
    expected = masked.filled(np.nan).reshape(4, 3, 5, -1)
    np.testing.assert_array_equal(open_fields(data)[TEMPERATURE].load(), expected)


@pytest.mark.parametrize(
    "nest",
    [list, tuple, lambda array: [list(member) for member in array]],
    ids=["list", "tuple", "nested"],
)
def test_masks_inside_sequences_are_missing_values(nest):
    values = np.random.default_rng(0).normal(size=(5, 3, 4))
    values[1, 0, 2] = values[4, 2, 1] = 1e20
    masked, truth = np.ma.masked_values(values, 1e20), np.zeros((3, 4))
    expected = tailcast.scores.crps(masked.filled(np.nan), truth)
    np.testing.assert_allclose(tailcast.scores.crps(nest(masked), truth), expected)
