import tracemalloc
from collections import Counter

import numpy as np
import pytest
import xarray as xr

import tailcast
from tailcast.pairing import pair
from tailcast.sources import decoded, open_fields
from tailcast.sources.formats.zarr_chunks import StoredChunks
from tailcast.sources.tracing import reading_bytes
from tailcast.study.plan import blocks
from tailcast.study.plan.blocks import pieces_of, plan_blocks
from tailcast.study.work import comparing

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
HOUR = np.timedelta64(3600, "s")
SHAPE = STARTS, LEADS, MEMBERS, ROWS, COLUMNS = 12, 6, 8, 32, 40
MAP_BYTES = MEMBERS * ROWS * COLUMNS * 4
PLACE = {"latitude": np.linspace(60, 29, ROWS), "longitude": np.arange(COLUMNS) * 1.0}
TIMES = np.datetime64("2024-01-01", "s") + 12 * HOUR * np.arange(STARTS + LEADS)
CHUNKINGS = {
    "maps": (1, 1, MEMBERS, ROWS, COLUMNS),
    "several leads": (1, LEADS, MEMBERS, ROWS, COLUMNS),
    "tiles of leads": (1, LEADS, MEMBERS, 16, 20),
    "tiles of starts": (6, 1, MEMBERS, 16, 20),
    "members": (1, LEADS, 1, ROWS, COLUMNS),
}


def simulated(seed, starts=STARTS):
    axes = {"time": TIMES[:starts], "step": 12 * HOUR * np.arange(1, LEADS + 1)}
    values = np.random.default_rng(seed).normal(280, 3, SHAPE).astype(np.float32)[:starts]
    data = xr.DataArray(values, axes | {"number": np.arange(MEMBERS)} | PLACE, attrs={"units": "K"})
    return data.to_dataset(name="t2m")


def observed():
    values = np.random.default_rng(9).normal(280, 3, (TIMES.size, ROWS, COLUMNS)).astype("f4")
    return xr.DataArray(values, {"time": TIMES} | PLACE, name="t2m", attrs={"units": "K"})


def write(path, data, chunks, **more):
    data.to_zarr(path, zarr_format=3 if more else 2, encoding={"t2m": {"chunks": chunks, **more}})
    return path


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    root = tmp_path_factory.mktemp("stores")
    for name, chunks in CHUNKINGS.items():
        write(root / name, simulated(0), chunks)
    write(root / "sharded", simulated(0), CHUNKINGS["tiles of leads"], shards=(6, *SHAPE[1:]))
    (root / "files").mkdir()
    for member in range(MEMBERS):
        data = simulated(0).isel(number=[member])
        write(root / "files" / f"{member}.zarr", data, (2, *CHUNKINGS["members"][1:]))
    write(root / "other", simulated(1), CHUNKINGS["maps"])
    write(root / "truth", observed(), (1, ROWS, COLUMNS))
    write(root / "truth along time", observed(), (9, 16, COLUMNS))
    return root


@pytest.fixture
def decodes(monkeypatch):
    """Counts each chunk's decodings, with every limit cut down to the scale of these stores."""
    monkeypatch.setattr(blocks, "_BLOCK_VALUES", MAP_BYTES // 4)
    monkeypatch.setattr(blocks, "_PART_VALUES", MAP_BYTES // 4)
    monkeypatch.setattr(blocks, "_LARGEST_BLOCK_VALUES", MAP_BYTES // 2)
    monkeypatch.setattr(decoded, "_MEMORY", decoded._Memory())
    monkeypatch.setattr(comparing, "SMALL_TRUTH_BYTES", 0)
    counts, targets = Counter(), StoredChunks._targets

    def counting(self, *request):
        for address, *target in targets(self, *request):
            counts[self.origin, address.key, address.inner] += self.name == "t2m"
            yield address, *target

    monkeypatch.setattr(StoredChunks, "_targets", counting)
    return counts


def times_decoded(decodes, store):
    return np.mean(
        [n for (origin, *_), n in decodes.items() if n and origin.startswith(str(store))]
    )


def paired(truth, **models):
    fields = {name: open_fields(data)["2m_temperature"] for name, data in models.items()}
    return pair(open_fields(truth, "truth")["2m_temperature"], fields)


def read_all(pairing, planned):
    for block in planned:
        where = block.starts, block.leads, block.points
        pairing.read_truth(*where)
        for model in block.models:
            pairing.read(model, *where)


def scores(forecasts, truth):
    return tailcast.verify(
        forecasts, truth, metrics=["crps", "bias"], resamples=200, workers=2
    ).scores


@pytest.fixture(scope="module")
def expected():
    return scores({"a": simulated(0), "b": simulated(1)}, observed()).value


@pytest.mark.parametrize(
    ("name", "truth"),
    [*((name, "truth") for name in [*CHUNKINGS, "sharded", "files"]), ("maps", "truth along time")],
)
@pytest.mark.slow
def test_any_chunking_gives_the_same_scores_from_one_decoding(
    stores, decodes, expected, name, truth
):
    found = scores({"a": stores / name, "b": stores / "other"}, stores / truth)
    np.testing.assert_allclose(found.value, expected, rtol=1e-9, atol=1e-12)
    pairing = paired(stores / truth, a=stores / name, b=stores / "other")
    decodes.clear()
    read_all(pairing, plan_blocks(pairing))
    assert max(decodes.values()) == 1


@pytest.mark.slow
def test_clashing_chunkings_wait_on_disk_rather_than_being_decoded_again(
    stores, decodes, expected, monkeypatch
):
    monkeypatch.setattr(decoded, "KEPT_BYTES", 4 * MAP_BYTES)
    monkeypatch.setattr(decoded, "LARGEST_READ", 0)
    monkeypatch.setattr(decoded, "BATCH_BYTES", MAP_BYTES)
    models = {"a": stores / "tiles of starts"}
    models["b"] = write(stores / "deep", simulated(1), CHUNKINGS["members"])
    pairing = paired(stores / "truth", **models)
    decodes.clear()
    read_all(pairing, plan_blocks(pairing))
    assert decoded._MEMORY.credit > 0 and decoded._MEMORY.total <= 4 * MAP_BYTES
    assert (
        max(times_decoded(decodes, store) for store in models.values()) <= 1.5
    )  # The first half, twice.
    np.testing.assert_allclose(scores(models, stores / "truth").value, expected, rtol=1e-9)


def test_running_totals_are_decoded_once(tmp_path, decodes):
    totals = (simulated(0) - 260).cumsum("step").assign_coords(step=simulated(0).step)
    path = write(tmp_path / "a", totals, CHUNKINGS["maps"])
    rain = open_fields(f"{path}#variable=tp,units=mm,accumulation=running")["total_precipitation"]
    truth = tailcast.sources.Source(
        observed() - 260, overrides={"variable": "tp", "units": "mm", "window": "12h"}
    )
    pairing = pair(open_fields(truth, "truth")["total_precipitation"], {"a": rain})
    decodes.clear()
    read_all(pairing, plan_blocks(pairing))
    assert max(decodes.values()) == 1


def layout(pairing):
    return [(b.starts.tolist(), b.leads.tolist(), b.points) for b in plan_blocks(pairing)]


@pytest.mark.parametrize("name", CHUNKINGS)
@pytest.mark.parametrize("values", [MAP_BYTES // 4, 8 * MAP_BYTES])
@pytest.mark.slow
def test_later_starts_and_a_like_model_move_no_boundary(
    stores, tmp_path, monkeypatch, name, values
):
    monkeypatch.setattr(blocks, "_BLOCK_VALUES", values)
    whole = layout(paired(observed(), a=stores / name))
    assert layout(paired(observed(), a=stores / name, b=stores / name)) == whole
    shorter = layout(paired(observed(), a=write(tmp_path / "a", simulated(0, 7), CHUNKINGS[name])))
    clipped = [([s for s in starts if s < 7], *rest) for starts, *rest in whole if starts[0] < 7]
    assert shorter == clipped


@pytest.mark.parametrize("name", ["maps", "tiles of leads", "sharded", "files"])
@pytest.mark.slow
def test_smaller_blocks_cover_the_sample_in_less_memory(stores, name):
    def foretold(planned):
        return max(reading_bytes(pieces_of(pairing, block)) for block in planned)

    pairing = paired(stores / "truth", a=stores / name)
    planned = plan_blocks(pairing, values=MAP_BYTES // 4)
    assert foretold(planned) < foretold(plan_blocks(pairing)) / 2
    covered = np.zeros((STARTS, LEADS, ROWS * COLUMNS), int)
    for block in planned:
        covered[block.starts[:, None], block.leads, block.points] += 1
    assert (covered == 1).all()

    stored = tailcast.dry_run({"a": stores / name}, stores / "truth", metrics=["crps"]).to_read
    files = [*(stores / name).rglob("t2m/**/[0-9]*"), *(stores / "truth/t2m").glob("[1-9]*")]
    sizes = sum(path.stat().st_size for path in files if path.is_file())
    assert sum(stored.values()) == pytest.approx(sizes, rel=0.001)  # Less the shards' indices.
    tracemalloc.start()
    with decoded.keeping(kept := 2 * MAP_BYTES):
        read_all(pairing, planned)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < foretold(planned) + kept + 4 * MAP_BYTES  # The store is 72 maps.


@pytest.mark.slow
def test_memory_does_not_grow_with_the_variables(stores):
    pairings = [paired(observed(), a=stores / "maps") for _ in range(4)]
    held = []
    tracemalloc.start()
    for pairing in pairings:
        read_all(pairing, plan_blocks(pairing))
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] < 1.5 * held[0]
