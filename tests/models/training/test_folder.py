import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import tailcast
from tailcast.errors import InputError
from tailcast.models.folder import read_model
from tailcast.models.task import Channel
from tailcast.models.task_json import channels_from_json, channels_to_json
from tailcast.models.training.corpus import open_corpus
from tailcast.models.training.record import describe_data


@pytest.fixture
def model(tiny):
    return tailcast.train("ept", data="data.nc", output="model", steps=2)


def test_channels_survive_json():
    rain = Channel("total_precipitation", None, np.timedelta64(12, "h"), gaps=True)
    channels = rain, Channel("x", "K")
    assert channels_from_json(json.loads(json.dumps(channels_to_json(channels)))) == channels


def test_the_digest_is_the_weights_files(model):
    weights = (model / "weights.safetensors").read_bytes()
    assert read_model(model).sha256 == hashlib.sha256(weights).hexdigest()


def test_a_model_directory_holds_no_absolute_path(model, tiny):
    directory = Path.cwd()
    tiny.weather(100, "2003-01-01").to_netcdf("later.nc")
    data = [directory / "data.nc", f"{directory}/later.nc"]
    options = {"from_model": model.resolve(), "steps": 2, "on_note": print}
    tuned = tailcast.train("ept", data=data, output="tuned", **options)
    assert not any(directory.name.encode() in path.read_bytes() for path in tuned.iterdir())
    details = json.loads((tuned / "model.json").read_text())
    assert details["data"]["sources"] == ["data.nc", "later.nc"]
    assert details["training"]["command"]["--from"] == "model"


def test_credentials_are_not_recorded(tiny):
    data = describe_data("https://me:secret@example.org/a.zarr?key=secret", open_corpus("data.nc"))
    assert data["sources"] == ["https://example.org/a.zarr"]


@pytest.mark.parametrize(
    ("file", "edit", "message"),
    [
        ("weights.safetensors", lambda data: data[:-1] + b"\1", "weights.safetensors is damaged"),
        ("weights.safetensors", None, "cannot be read"),
        ("model.json", None, "has no model.json"),
        ("model.json", lambda data: data[:50], "not JSON"),
        ("model.json", lambda data: b"[]", "not a tailcast model"),
        ("model.json", lambda data: data.replace(b'"version": 1', b'"version": 2'), "Upgrade"),
        ("model.json", lambda data: data.replace(b'"task"', b'"x"'), "model.json is damaged"),
        ("model.json", lambda data: data.replace(b'"ept"', b'"os"'), "not a kind of model"),
    ],
)
def test_a_spoilt_folder_is_refused(model, file, edit, message):
    path = Path(model, file)
    data = path.read_bytes()
    path.unlink()
    if edit:
        path.write_bytes(edit(data))
    with pytest.raises(InputError, match=message):
        read_model(model)
