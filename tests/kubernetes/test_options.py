"""Two pods that run a launcher script on two GPUs, with mutual TLS and one recordings volume."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import grpc
import pytest
from calls import Client, fails_with
from kube import Release, advertise, namespace, run

SERVICE = "carlad.options.svc"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("tls")

    def issue(name: str, *details: str) -> None:
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
        files = ["-keyout", f"{folder}/{name}.key", "-out", f"{folder}/{name}.crt"]
        run("openssl", "req", "-x509", "-subj", f"/CN={name}", *key, *files, *details)

    issue("ca")
    signer = ["-CA", f"{folder}/ca.crt", "-CAkey", f"{folder}/ca.key"]
    leaf = ["-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName=DNS:{SERVICE}"]
    issue("tls", *signer, *leaf)
    return folder


@pytest.fixture(scope="module")
def release(certificates: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Release]:
    advertise("example.com/gpu", 4)
    with namespace("options") as release:
        release.kubectl("create", "secret", "generic", "tls", f"--from-file={certificates}")
        release.kubectl(
            "create", "secret", "generic", "own", "--from-literal=token=my-own-long-token"
        )
        release.make_claim("recordings", tmp_path_factory.mktemp("recordings"))
        recycling = {"recycleAfterUses": 5, "recycleAboveMemoryMiB": 9000}
        values = {
            "replicas": 2,
            "pool": {"standin": False, "size": 2, "quality": "Low", **recycling},
            "env": [{"name": "CARLA_TARGET", "value": "/workspace"}],
            "gpu": {"count": 2, "resource": "example.com/gpu"},
            "auth": {"existingSecret": "own"},
            "tls": {"existingSecret": "tls", "mutual": True},
            "recordings": {"existingClaim": "recordings"},
            "drainSeconds": 1,
            "config": {"limits": {"upload_bytes": 1 << 40}},
        }
        release.upgrade(values)
        yield release


@pytest.fixture
def client(certificates: Path) -> Client:
    return Client("my-own-long-token", certificates, SERVICE)


def test_a_client_needs_a_certificate(release: Release, client: Client) -> None:
    pod = release.settled()[0]
    with fails_with(grpc.StatusCode.UNAVAILABLE):
        replace(client, tls=None).server(pod)
    with fails_with(grpc.StatusCode.UNAUTHENTICATED):
        replace(client, shows_certificate=False).server(pod)
    assert client.server(pod)["install"]["root"] == "/workspace"
    assert "READY" in release.kubectl("exec", pod.name, "--", "carlad", "server", "list")


def test_peers_lease_out_every_gpu_over_mutual_tls(release: Release, client: Client) -> None:
    pods = release.settled()
    leases = [client.acquire(pods[0]) for _ in range(4)]
    seats = set()
    for lease in leases:
        server = client.call(
            lease["daemonAddress"], "ServerService/GetServer", name=lease["server"]
        )
        seats.add((lease["daemon"], server["spec"]["gpu"], lease["endpoint"]["rpcPort"]))
        client.release(lease)
    # These are the ports that the NetworkPolicy opens.
    assert seats == {(pod.name, gpu, 2000 + 4 * gpu) for pod in pods for gpu in range(2)}


def test_pods_share_the_recordings_volume(release: Release, client: Client) -> None:
    first, second = release.settled()
    lease = client.acquire(first, local_only=True)
    with client.hold(lease):
        take = {"lease": lease["name"], "recording_id": "take.log"}
        recorder = client.call(first.address, "RecordingService/StartRecorder", **take)
        stop = {"lease": lease["name"], "name": recorder["name"]}
        saved = client.call(first.address, "RecordingService/StopRecorder", **stop)
    listed = client.call(second.address, "RecordingService/ListRecordings")["recordings"]
    assert [recording["name"] for recording in listed] == [saved["recording"]]


def test_a_lease_that_outlasts_the_drain_is_told_why(release: Release, client: Client) -> None:
    pod = release.settled()[0]
    with client.hold(client.acquire(pod, local_only=True)) as updates:
        release.kubectl("delete", "pod", pod.name, "--wait=false")
        assert next(updates)["endReason"] == "DAEMON_STOPPED"
