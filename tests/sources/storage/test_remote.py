import base64
import gzip
import logging
import sys

import fsspec
import numpy as np
import pytest
import zarr
from sources.samples import LAT, LON, flat, forecast, grib
from sources.servers import serving

import tailcast
from tailcast.cli.terminal import named_paths
from tailcast.errors import InputError
from tailcast.pairing import pair
from tailcast.sources import open_fields
from tailcast.sources.storage import remote
from tailcast.sources.storage.addresses import shown
from tailcast.study.plan.blocks import plan_blocks, prefetched

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
PROTOCOLS = ["http", "s3", "gs"]
DATA, CHUNK = forecast(starts=6), "2.zarr/t2m/1.2.0.0.0"
MAPS = {"t2m": {"chunks": (1, 1, 5, 5, 6)}}
FIRST = np.zeros(1, int)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("bucket")
    DATA.to_zarr(root / "2.zarr", zarr_format=2, encoding=MAPS)
    DATA.to_zarr(root / "3.zarr", encoding={"t2m": MAPS["t2m"] | {"shards": (3, 3, 5, 5, 6)}})
    truth = forecast(starts=9, seed=1).isel(prediction_timedelta=0, number=0, drop=True)
    truth.to_zarr(root / "truth.zarr", zarr_format=2)
    with serving(root) as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr(remote, "PAUSES", (0.001,) * 4)
        yield server


@pytest.fixture
def server(site):
    site.reset()
    return site


def opened(url, role="forecast"):
    return open_fields(url, role)["2m_temperature"]


def chunk_requests(server):
    return {key: n for key, n in server.requests.items() if key.startswith("2.zarr/t2m/")}


@pytest.mark.parametrize("store", ["2.zarr", "3.zarr"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.slow
def test_chunks_are_asked_for_together(server, protocol, store):
    field, server.delay = opened(server.url(protocol, store)), 0.1
    server.requests.clear()
    np.testing.assert_array_equal(field.load(), flat(DATA))
    assert server.most_active >= 2
    # For each of two shards: its index, perhaps its size, and nine chunks in one request.
    assert server.requests.total() <= (18 if store == "2.zarr" else 6)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_one_chunk_of_a_shard_is_read_alone(server, protocol):
    field = opened(server.url(protocol, "3.zarr"))
    server.sent = 0
    np.testing.assert_array_equal(field.read(FIRST, FIRST, slice(0, 30)), flat(DATA)[:1, :1])
    assert server.sent < (server.root / "3.zarr/t2m/c/0/0/0/0/0").stat().st_size / 4


def test_s3_that_cannot_be_read_as_plain_http(server, monkeypatch):
    async def elsewhere(*_, **__):
        raise OSError("wrong region")

    monkeypatch.setattr("tailcast.sources.storage.web.Web._cat_file", elsewhere)
    np.testing.assert_array_equal(opened(server.url("s3", "2.zarr")).load(), flat(DATA))


def test_a_server_that_ignores_ranges(server):
    server.ranges = False
    np.testing.assert_array_equal(opened(server.url("http", "3.zarr")).load(), flat(DATA))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_passing_faults_change_nothing(server, protocol):
    faults = [500, "reset", "cut", 404, 503, 429]
    # gcsfs waits a second after each fault, so it meets them only among the chunks.
    server.fault = lambda key, before: (
        faults[sum(key.encode()) % 6]
        if not before and ("t2m/" in key or protocol != "gs") and "list" not in key
        else None
    )
    np.testing.assert_array_equal(opened(server.url(protocol, "2.zarr")).load(), flat(DATA))
    assert set(chunk_requests(server).values()) == {2}


@pytest.mark.parametrize(
    ("protocol", "fault", "message"),
    [
        *[(p, 500, "HTTP 500") for p in ("http", "s3")],
        *[(p, f, "could not be read") for p in ("http", "s3") for f in ("reset", "cut")],
        *[(p, 403, "access is denied") for p in PROTOCOLS],
        *[(p, 404, "listed but not served") for p in ("s3", "gs")],
        ("http", 404, "does not find chunk"),
    ],
)
def test_a_lasting_fault_is_an_error_and_never_missing_data(server, protocol, fault, message):
    field = opened(server.url(protocol, "2.zarr"))
    server.fault = lambda key, _: fault if key == CHUNK else None
    with pytest.raises(InputError, match=message) as caught:
        field.load()
    assert "t2m/1.2.0.0.0" in str(caught.value)
    assert server.requests[CHUNK] <= (2 if fault == 403 else 12)  # aiohttp repeats a reset itself.


def test_a_chunk_that_was_never_written(server):
    data = DATA.copy(deep=True)
    data.t2m[1, 2] = np.nan
    data.to_zarr(server.root / "gap.zarr", zarr_format=2, encoding=MAPS)
    (server.root / "gap.zarr/t2m/1.2.0.0.0").unlink(missing_ok=True)
    urls = server.url("s3", "gap.zarr"), server.url("http", "gap.zarr#absent_chunks=missing")
    for url in urls:
        np.testing.assert_array_equal(opened(url).load(), flat(data))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_403_for_an_absent_chunk_needs_its_own_override(server, protocol):
    data = DATA.copy(deep=True)
    data.t2m[1, 2] = np.nan
    data.to_zarr(server.root / "hidden.zarr", zarr_format=2, encoding=MAPS, mode="w")
    (server.root / "hidden.zarr/t2m/1.2.0.0.0").unlink(missing_ok=True)
    server.absent_status, server.lists = 403, False
    url = server.url(protocol, "hidden.zarr#absent_chunks=missing")
    with pytest.raises(InputError, match=r"t2m/1\.2\.0\.0\.0.*s3:ListBucket.*absent_status=403"):
        opened(url).load()
    field = opened(f"{url},absent_status=403")
    np.testing.assert_array_equal(field.load(), flat(data))
    assert "HTTP 403" in " ".join(field.notes)


@pytest.mark.parametrize("cause", ["restricted chunk", "expired credentials"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_forbidden_chunk_is_an_error_despite_the_overrides(server, protocol, cause):
    field = opened(server.url(protocol, "2.zarr#absent_chunks=missing,absent_status=403"))
    server.fault = lambda key, _: 403 if key == CHUNK or cause == "expired credentials" else None
    with pytest.raises(InputError, match="access is denied") as caught:
        field.load()
    assert "absent_status" not in str(caught.value)


@pytest.mark.parametrize("name", ["table.csv", "table.csv.gz", "grid.nc"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_files_with_gzip_content_encoding(server, protocol, name):
    text = b"time,t2m (K)\n2024-01-01,280\n2024-01-02,281\n"  # Shorter than its gzip encoding.
    (server.root / "table.csv").write_bytes(text)
    (server.root / "table.csv.gz").write_bytes(gzip.compress(text))
    DATA.isel(prediction_timedelta=0, number=0, drop=True).to_netcdf(server.root / "grid.nc")
    server.gzip_encoding = True
    expected = DATA.t2m[:, 0, 0].values.ravel() if name == "grid.nc" else [280, 281]
    actual = opened(server.url(protocol, name), "truth").load().ravel()
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("protocol", "store", "secret"),
    [
        *[(protocol, "2.zarr", None) for protocol in PROTOCOLS],
        ("http", "3.zarr", None),
        ("s3", "3.zarr", None),
        ("s3", "3.zarr", "dummy-id"),
    ],
)
def test_stores_with_gzip_content_encoding(server, protocol, store, secret):
    server.gzip_encoding, server.secret = True, secret
    np.testing.assert_array_equal(opened(server.url(protocol, store)).load(), flat(DATA))


@pytest.mark.parametrize(("protocol", "value"), [("s3", "true"), ("gs", "my-project")])
@pytest.mark.slow
def test_requester_pays_is_opt_in(server, monkeypatch, protocol, value):
    server.requester_pays = True
    variable, url = f"FSSPEC_{protocol.upper()}_REQUESTER_PAYS", server.url(protocol, "2.zarr")
    with pytest.raises(InputError, match=f"requester-pays.*{variable}"):
        opened(url)
    monkeypatch.setattr(fsspec.config, "conf", {})
    fsspec.config.set_conf_env(fsspec.config.conf, {variable: value})
    np.testing.assert_array_equal(opened(url).load(), flat(DATA))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_subgroups_of_a_remote_store(server, protocol):
    for version in (2, 3):
        path = server.root / f"groups{version}.zarr"
        DATA.to_zarr(path, group="a/b", zarr_format=version, mode="w")
        np.testing.assert_array_equal(opened(server.url(protocol, path.name)).load(), flat(DATA))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_wrong_addresses(server, protocol):
    for key in ("none.zarr", "none.nc"):
        with pytest.raises(InputError, match=f"{key} does not exist"):
            open_fields(server.url(protocol, key))


@pytest.mark.parametrize(("protocol", "secret"), [("s3", "dummy-id"), ("gs", "dummy-token")])
@pytest.mark.slow
def test_credentials_are_used_only_where_needed(server, protocol, secret):
    assert not open_fields(server.url(protocol, "2.zarr")).files[0].remote.signed
    server.secret = secret
    np.testing.assert_array_equal(opened(server.url(protocol, "2.zarr")).load(), flat(DATA))
    server.secret = "someone else's"
    with pytest.raises(InputError, match=r"access is denied.*your credentials"):
        open_fields(server.url(protocol, "2.zarr"))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_identity_follows_each_chunk(server, protocol):
    path = server.root / f"{protocol}.zarr"
    DATA.isel(time=slice(3)).to_zarr(path, zarr_format=2, encoding=MAPS)

    def digests():
        field = opened(server.url(protocol, path.name))
        server.requests.clear()
        return np.array([field.identify(np.array([t]), np.arange(3)) for t in range(3)])

    before = digests()
    assert server.requests.total() == (9 if protocol == "http" else 1)
    DATA.isel(time=slice(3, None)).to_zarr(path, append_dim="time")
    zarr.open_array(path / "t2m")[1, 2] += 1
    assert (digests() != before).tolist() == [False, True, False]


def test_identity_where_servers_say_less(server):
    def twice(protocol):
        return {opened(server.url(protocol, "2.zarr")).identify(FIRST, FIRST) for _ in range(2)}

    server.lists = server.versions = False
    assert len(twice("http")) == 2
    server.versions = True
    assert len(twice("s3")) == 1
    field = opened(server.url("http", "2.zarr"))
    field.load()  # The download's own headers then serve.
    assert {field.identify(FIRST, FIRST)} == twice("http")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_single_files(server, protocol):
    root = server.root / f"files-{protocol}"
    root.mkdir()
    for start in range(2):
        DATA.isel(time=[start]).to_netcdf(root / f"{start}.nc")
    (root / "a.grib").write_bytes(grib(np.full((LAT.size, LON.size), 280), shortName="2t"))
    (root / "table").write_text("time,t2m\n2024-01-01,280\n2024-01-02,281\n")
    url = server.url(protocol, root.name)
    files = [f"{url}/0.nc", f"{url}/1.nc"] if protocol == "http" else f"{url}/*.nc"
    np.testing.assert_array_equal(opened(files).load(), flat(DATA)[:2])
    assert (opened(f"{url}/a.grib").load() == 280).all()
    assert opened(f"{url}/table", "truth").load().ravel().tolist() == [280, 281]
    before = opened(files).identify(FIRST, FIRST)
    assert opened(files).identify(FIRST, FIRST) == before
    DATA.isel(time=[0], number=slice(None, None, -1)).to_netcdf(root / "0.nc")
    assert opened(files).identify(FIRST, FIRST) != before


def test_blocks_are_downloaded_ahead_and_once(server):
    truth = opened(server.url("http", "truth.zarr"), "truth")
    pairing = pair(truth, {"m": opened(server.url("http", "2.zarr"))})
    blocks = plan_blocks(pairing)
    server.requests.clear()
    for block in prefetched(pairing, blocks, stamps=True):
        where = block.starts, block.leads
        pairing.identify("m", *where)
        np.testing.assert_array_equal(pairing.read("m", *where, block.points), flat(DATA)[:, 1:2])
    assert max(chunk_requests(server).values()) <= 2  # The check of units has read some.


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_dry_run_counts_the_bytes_to_download(server, protocol):
    urls = (server.url(protocol, key) for key in ("2.zarr", "truth.zarr"))
    found = tailcast.dry_run(*urls, metrics=["crps"]).to_read
    files = {"2": "2.zarr/t2m/*.1.0.0.0", "truth": "truth.zarr/t2m/0.0.0"}
    for name, pattern in files.items():
        assert found[name] == sum(path.stat().st_size for path in server.root.glob(pattern))


@pytest.mark.parametrize("way", ["signature", "password", "s3"])
@pytest.mark.slow
def test_secrets_reach_no_file_message_or_log(server, way, tmp_path, capfd, caplog):
    def url(key):
        if way == "password":
            return server.url("http", key).replace("://", "://me:SECRET@")
        return server.url("s3", key) if way == "s3" else server.url("http", f"{key}?sig=a%2FSECRET")

    encoded = base64.b64encode(b"me:SECRET").decode()
    server.secret = {"signature": "sig=a%2FSECRET", "password": encoded, "s3": "dummy-id"}[way]
    caplog.set_level(logging.INFO if way == "s3" else logging.DEBUG, "fsspec")
    settings = {"metrics": ["crps"], "resamples": 200, "workers": 1}
    here = tailcast.verify({"m": server.root / "2.zarr"}, server.root / "truth.zarr", **settings)
    there = tailcast.verify({"m": url("2.zarr")}, url("truth.zarr"), output=tmp_path, **settings)
    assert there.scores.equals(here.scores)
    said = [*capfd.readouterr(), caplog.text]
    for fault in (403, 500, "reset"):
        server.fault = lambda key, _, fault=fault: fault if "2.zarr/t2m/" in key else None
        with pytest.raises(InputError) as caught:
            opened(url("2.zarr")).load()
        said.append(str(caught.value))
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) > 3
    for content in (*files, *(text.encode() for text in said)):
        assert b"SECRET" not in content and encoded.encode() not in content


def test_an_unnamed_forecast_is_not_named_after_its_signature(server, tmp_path):
    server.secret = "sig=a/SECRET"
    ours, truth = (server.url("http", f"{key}.zarr?{server.secret}") for key in ("2", "truth"))
    assert list(named_paths([ours])) == ["2"]
    results = tailcast.verify(ours, truth, metrics=["crps"], resamples=200, output=tmp_path)
    assert set(results.scores.model) == {"2"}
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert files and not any(b"SECRET" in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    ("typed", "safe"),
    [
        ("https://me:a/b?c@d@host/a.zarr?sig=1", "https://host/a.zarr"),
        ("https://token@host:8080/a@b.nc", "https://host:8080/a@b.nc"),
        ("https://host:8080/a@b.nc?user=me@here&sig=1", "https://host:8080/a@b.nc"),
        ("https://host?time=1:2&user=me@here&sig=1", "https://host"),
        ("me:pass/word@host/a.zarr?sig=1", "host/a.zarr"),
        ("https:/token@host.org/a.zarr?c2lnbmF0dXJl", "https:/host.org/a.zarr"),
        ("host:8080/a.nc?user=me@here&sig=1", "host:8080/a.nc"),
        *[(path, path) for path in ("what?.nc", "a?.nc#units=K", "C:\\me@work\\a.nc", "a@b/c.nc")],
    ],
)
def test_addresses_are_shown_without_secrets(typed, safe):
    assert shown(typed) == safe


@pytest.mark.parametrize(
    "typed", ["me:SECRET@host/a.zarr", "host/a.nc?sig=SECRET#t2m", "host/a?sig=" + "SECRET" * 99]
)
def test_a_url_without_its_scheme_is_refused_without_its_secrets(typed):
    with pytest.raises(InputError, match=r"^host/a.* does not exist.*https://") as caught:
        open_fields(typed)
    assert "SECRET" not in str(caught.value)


def test_a_pattern_that_matches_is_shown_as_typed(tmp_path):
    (tmp_path / "run1_lead=6.nc").touch()
    assert shown(pattern := f"{tmp_path}/run?_lead=6.nc") == pattern


@pytest.mark.parametrize(("protocol", "module"), [("s3", "s3fs"), ("gs", "gcsfs.core")])
def test_a_missing_extra_is_named(server, monkeypatch, protocol, module):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "tailcast.sources.storage.s3")
    with pytest.raises(InputError, match=r"pip install '\.\[cloud\]'"):
        open_fields(server.url(protocol, "2.zarr"))


def test_two_signed_addresses_with_one_name_are_refused_without_their_secrets(command, tmp_path):
    addresses = [f"http://127.0.0.1:1/{folder}/f.zarr?sig=SECRET" for folder in "ab"]
    status, _, message = command("verify", *addresses, "--truth", "t.nc", "-o", tmp_path / "run")
    assert status == 2 and "Two forecasts" in message and "SECRET" not in message
