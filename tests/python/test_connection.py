"""Addresses, credentials and errors."""

import signal
import subprocess
import threading

import pytest

import carlad
import support
from carlad.v1.server_pb2 import ListServersRequest
from carlad.v1.view_pb2 import WatchFleetRequest

TOKEN = "a-token-of-more-than-enough-length"


def reaches(address=None):
    with carlad.Client(address) as client:
        return client.api.servers.ListServers(ListServersRequest()).servers == []


def test_no_daemon_says_what_to_do():
    with pytest.raises(carlad.DaemonUnreachable, match="carlad serve"):
        reaches()


@pytest.mark.parametrize("address", ["localhost", "http://localhost:1", ":1", "localhost:http"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(ValueError, match="HOST:PORT"):
        carlad.Client(address)


def test_a_local_daemon_that_cannot_start_says_why(capfd):
    with pytest.raises(carlad.DaemonUnreachable), carlad.local_daemon("pols = 1"):
        pass
    assert "pols" in capfd.readouterr().err
    with pytest.raises(FileNotFoundError, match="PATH"), carlad.local_daemon(program="no-carlad"):
        pass


def test_the_token_comes_from_either_variable(monkeypatch, tmp_path):
    clean, saved = tmp_path / "token", tmp_path / "saved-on-windows"
    clean.write_text(TOKEN)
    saved.write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    with support.daemon(f"token_file = '{clean}'") as daemon:
        with pytest.raises(carlad.NotAllowed) as refused:
            reaches(daemon.address)
        assert refused.value.reason == "BAD_CREDENTIALS"
        monkeypatch.setenv("CARLAD_TOKEN_FILE", str(saved))
        with carlad.Client(daemon.address) as client, client.launch(standin=True) as sim:
            assert sim.step().number > 0
        monkeypatch.setenv("CARLAD_TOKEN", "wrong")
        with pytest.raises(carlad.NotAllowed):
            reaches(daemon.address)
    assert "wrong" not in repr(carlad.Credentials.from_env())


def test_mutual_tls_also_to_a_leases_own_address(monkeypatch, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=carlad"
    extensions = ["subjectAltName=DNS:localhost", "basicConstraints=critical,CA:FALSE"]
    files = ["-out", cert, "-keyout", key]
    extras = [word for extension in extensions for word in ("-addext", extension)]
    subprocess.run([*make.split(), *extras, *files], check=True, capture_output=True)
    tls = f"[tls]\ncert = '{cert}'\nkey = '{key}'\nclient_ca = '{cert}'"

    with support.daemon(f"advertise_host = '127.0.0.1'\n{tls}") as daemon:
        by_name = daemon.address.replace("127.0.0.1", "localhost")
        monkeypatch.setenv("CARLAD_TLS_CA", str(cert))
        with pytest.raises((carlad.DaemonUnreachable, carlad.NotAllowed)):
            reaches(by_name)
        monkeypatch.setenv("CARLAD_TLS_CERT", str(cert))
        with pytest.raises(ValueError, match="CARLAD_TLS_KEY"):
            reaches(by_name)
        monkeypatch.setenv("CARLAD_TLS_KEY", str(key))
        # The certificate does not name the address that the lease gives.
        with carlad.Client(by_name) as client, client.launch(standin=True) as sim:
            assert sim.api.address == daemon.address
            assert sim.step().number > 0


def test_refusals_are_typed_and_keep_the_daemons_advice(client, daemon, sim):
    with pytest.raises(carlad.NotFound) as missing:
        client.lease_server("nobody")
    assert missing.value.reason == "SERVER_NOT_FOUND"
    with pytest.raises(carlad.InvalidRequest, match="image_size_x"):
        sim.attach(carlad.sensor("sensor.camera.rgb", image_sise_x=1))
    daemon.start_standin("shared")
    with client.lease_server("shared"), pytest.raises(carlad.Busy):
        client.lease_server("shared", exclusive=True)
    with pytest.raises(carlad.Unsupported), client.launch(standin=True, nullrhi=True) as blind:
        blind.attach(carlad.sensor("sensor.camera.rgb"))


def test_a_local_daemon_keeps_its_configuration_from_other_users(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with carlad.local_daemon():
        [config] = tmp_path.glob("carlad-*/carlad.toml")
        assert (config.parent.stat().st_mode & 0o777, config.stat().st_mode & 0o077) == (0o711, 0)


def test_ctrl_c_at_the_start_of_a_stream_leaves_the_client_usable(client, monkeypatch):
    start = threading.Thread.start

    def interrupted_start(thread):
        monkeypatch.setattr(threading.Thread, "start", start)
        signal.raise_signal(signal.SIGINT)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", interrupted_start)
    with pytest.raises(KeyboardInterrupt):
        client.api.views.WatchFleet(WatchFleetRequest())
    assert next(client.api.views.WatchFleet(WatchFleetRequest())).daemon
