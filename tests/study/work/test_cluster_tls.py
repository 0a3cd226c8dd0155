import dask
import pytest
from distributed import LocalCluster, Security

from tailcast.errors import InputError
from tailcast.study.work.cluster import connect


@pytest.fixture(scope="module")
def security():
    return Security.temporary()


@pytest.fixture(scope="module")
def address(security):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tls://"}
    with LocalCluster(n_workers=0, security=security, **options) as cluster:
        yield cluster.scheduler_address


def configure_tls(directory, security):
    settings = {}
    for key, content in {
        "ca-file": security.tls_ca_file,
        "client.cert": security.tls_client_cert,
        "client.key": security.tls_client_key,
    }.items():
        (directory / key).write_text(content)
        settings[f"distributed.comm.tls.{key}"] = str(directory / key)
    return dask.config.set(settings)


def test_configured_certificates_connect(address, security, tmp_path):
    with configure_tls(tmp_path, security), connect(address) as client:
        assert client.scheduler_info()["address"] == address


def test_absent_certificates_name_the_settings(address):
    with pytest.raises(InputError, match=r"needs TLS.*CLIENT__CERT"), connect(address):
        pass


def test_an_unreadable_certificate(address, security, tmp_path):
    with configure_tls(tmp_path, security):
        (tmp_path / "client.key").unlink()
        with pytest.raises(InputError, match="TLS files cannot be loaded"), connect(address):
            pass


def test_certificates_of_another_cluster(address, tmp_path):
    with (
        configure_tls(tmp_path, Security.temporary()),
        pytest.raises(InputError, match="CERTIFICATE_VERIFY_FAILED"),
        connect(address),
    ):
        pass


def test_plain_tcp_where_encryption_is_required(address, security, tmp_path):
    with (
        configure_tls(tmp_path, security),
        dask.config.set({"distributed.comm.require-encryption": True}),
        pytest.raises(InputError, match="Use tls://"),
        connect(address.replace("tls", "tcp")),
    ):
        pass
