"""The least that a job can cost: reading, decoding, copying, arithmetic or imports."""

import importlib
import mmap
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any


def decode(store: str) -> None:
    """Every chunk of a Zarr 2 store's largest arrays, on all cores, into memory that is reused."""
    import json

    import numcodecs
    import numpy as np

    def one(path: Path) -> None:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as raw:
            if not hasattr(local, "out"):
                local.out = np.empty(about["chunks"], about["dtype"])
            codec.decode(raw, local.out)

    for description in Path(store).glob("*/.zarray"):
        about, local = json.loads(description.read_text()), threading.local()
        if len(about["chunks"]) > 1:
            codec = numcodecs.get_codec(about["compressor"])
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(one, description.parent.glob("[0-9]*")))


def load(*paths: str) -> None:
    import xarray as xr

    for path in paths:
        xr.load_dataset(path, decode_cf=False)


def copy(store: str) -> None:
    import xarray as xr

    with xr.open_zarr(store, decode_cf=False) as data:
        data.to_zarr("copy.zarr", zarr_format=2)


def read_table(path: str) -> None:
    data_frame(path)


def data_frame(path: str) -> Any:
    import pandas as pd

    if path.endswith(".parquet"):
        return pd.read_parquet(path)
    if "*" not in path:
        return pd.read_csv(path, engine="pyarrow")
    from pyarrow import dataset

    files = sorted(Path(path).parent.glob(Path(path).name))
    return dataset.dataset(files, format="csv").to_table().to_pandas()


def imports(*modules: str) -> None:
    for name in modules:
        importlib.import_module(name)


def products(operations: float) -> None:
    """As much arithmetic as that, in large float32 matrix products."""
    import torch

    a, b, out = torch.randn(2048, 512), torch.randn(512, 512), torch.empty(2048, 512)
    for _ in range(max(1, round(operations / (2 * 2048 * 512 * 512)))):
        torch.mm(a, b, out=out)


def describe(path: str) -> None:
    import xarray as xr

    with xr.open_dataset(path, decode_timedelta=True) as data:
        repr(data)


def read_results(folder: str) -> None:
    for path in Path(folder).rglob("*"):
        if path.suffix == ".csv":
            read_table(str(path))
        elif path.suffix == ".nc":
            load(str(path))
