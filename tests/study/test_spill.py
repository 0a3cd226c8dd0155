import numpy as np
import pytest

from tailcast import InputError
from tailcast.study.spill import Spill, spans


@pytest.mark.parametrize("memory", [0, 10**6])
@pytest.mark.parametrize("seed", range(5))
def test_pieces_in_any_order_read_back_by_tile(seed, memory):
    rng = np.random.default_rng(seed)
    values = rng.random((12, 23, 3), np.float32)
    spill = Spill(values.shape, values.dtype, rng.integers(1, 30), memory=memory)
    runs = np.arange(5), np.arange(5, 12, 2), np.arange(6, 12, 2)
    pieces = [(rows, cut) for rows in runs for cut in spans(slice(0, 23), rng.integers(1, 30))]
    for at in rng.permutation(len(pieces)):
        rows, cut = pieces[at]
        spill.write(rows, cut.start, values[rows, cut])
    np.testing.assert_array_equal(np.hstack([spill.read(tile) for tile in spill.tiles]), values)
    spill.close()


def test_a_temporary_folder_that_fails_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(InputError, match=r"gone: .* Set TMPDIR to a folder with 8 kB free"):
        Spill((10, 100), np.dtype(float), 7).write(np.arange(1), 0, np.ones((1, 100)))
