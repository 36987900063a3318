"""Clients of three pods. No Service proxy runs, so they pick among the Service's endpoints."""

import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from calls import Client, fails_with
from kube import Json, Pod, RefusedError, Release, eventually, run


@pytest.mark.parametrize("token", ["", "not-the-token"])
def test_a_call_without_the_token_is_refused(pods: list[Pod], token: str) -> None:
    for pod in pods:
        with fails_with(grpc.StatusCode.UNAUTHENTICATED):
            Client(token).acquire(pod)


def test_a_pod_is_confined_and_has_an_init(fleet: Release, pods: list[Pod]) -> None:
    def inside(script: str) -> str:
        return fleet.kubectl("exec", pods[0].name, "--", "busybox", "sh", "-c", script).strip()

    assert inside("cat /proc/1/comm; id -u").split() == ["tini", "1000"]
    mounts = {line.split()[1]: line.split()[3] for line in inside("cat /proc/mounts").splitlines()}
    assert mounts["/"].startswith("ro,")
    assert f"size={2 << 20}k" in mounts["/dev/shm"]


def test_generate_opendrive_world_can_write_its_files(fleet: Release, pods: list[Pod]) -> None:
    def write(file: str) -> str:
        script = f"cd /workspace/CarlaUE4/Content/Carla/Maps && echo roads >{file} && cat {file}"
        return fleet.kubectl("exec", pods[0].name, "--", "busybox", "sh", "-c", script)

    for file in ["OpenDrive/OpenDriveMap.xodr", "Nav/OpenDriveMap.obj", "Nav/OpenDriveMap.bin"]:
        assert write(file) == "roads\n"
    with pytest.raises(RefusedError, match="Read-only"):
        write("OpenDrive/Town01.xodr")


@pytest.mark.skipif(not Path("/proc/net/if_inet6").exists(), reason="the kernel has no IPv6")
@pytest.mark.parametrize("port", [50051, 50052, 9464])
def test_a_pod_listens_on_ipv6_too(fleet: Release, pods: list[Pod], port: int) -> None:
    fleet.kubectl("exec", pods[0].name, "--", "busybox", "nc", "::1", str(port), "-e", "true")


def test_the_command_line_works_inside_a_pod(fleet: Release, pods: list[Pod]) -> None:
    assert "READY" in fleet.kubectl("exec", pods[0].name, "--", "carlad", "server", "list")


def test_logs_are_json_without_the_token(fleet: Release, client: Client, pods: list[Pod]) -> None:
    client.release(client.acquire(pods[0]))
    logs = fleet.kubectl("logs", pods[0].name)
    assert [json.loads(line) for line in logs.splitlines()]
    assert client.token not in logs


def test_a_full_pod_asks_the_peers_that_dns_names(client: Client, pods: list[Pod]) -> None:
    leases = [client.acquire(pods[0]) for _ in pods]
    owners = {(it["daemon"], it["daemonAddress"], it["endpoint"]["host"]) for it in leases}
    assert owners == {(pod.name, pod.address, pod.ip) for pod in pods}
    with fails_with(grpc.StatusCode.RESOURCE_EXHAUSTED):
        client.acquire(pods[0], no_wait=True)
    for lease in leases:
        client.release(lease)


def test_twenty_clients_share_three_pods(client: Client, pods: list[Pod]) -> None:
    occupied = {pod.ip: threading.Lock() for pod in pods}

    def take_a_turn(number: int) -> tuple[str, str]:
        lease = client.acquire(pods[number % len(pods)], holder=f"client {number}")
        host, address = lease["endpoint"]["host"], lease["daemonAddress"]
        assert occupied[host].acquire(blocking=False), f"{host} has two holders"
        car = client.spawn(lease)
        # Gives a second holder time to show up.
        time.sleep(0.1)
        server = {"server": lease["server"]}
        cars = client.call(address, "WorldService/ListActors", blueprint_prefix="vehicle", **server)
        assert [actor["id"] for actor in cars["actors"]] == [car["id"]]
        episode = client.call(address, "WorldService/GetWorld", **server)["episodeId"]
        occupied[host].release()
        assert client.release(lease)["endReason"] == "RELEASED"
        return host, episode

    with ThreadPoolExecutor(20) as clients:
        turns = Counter(clients.map(take_a_turn, range(20)))
    assert len(turns) == 20, "two clients saw the same episode"
    assert {host for host, _ in turns} == set(occupied)


def test_the_official_client_reaches_a_leased_simulator(
    fleet: Release, client: Client, pods: list[Pod]
) -> None:
    script = """if True:
        import os, carla
        client = carla.Client(os.environ["CARLA_HOST"], int(os.environ["CARLA_PORT"]))
        client.set_timeout(60)
        world = client.get_world()
        world.wait_for_tick(60)
        print(os.environ["CARLA_HOST"], world.get_map().name)"""
    host, town = client.cli(pods[0].address, "run", "--", "python", "-c", script).split()
    assert host in {pod.ip for pod in pods}
    assert town.endswith(fleet.values["pool"]["map"])


def test_a_job_in_the_cluster_leases_a_simulator(fleet: Release, pods: list[Pod]) -> None:
    spec = fleet.get("pod", pods[0].name)["spec"]
    token = {"secretKeyRef": {"name": "carlad-token", "key": "token"}}
    container: Json = {
        **{key: spec["containers"][0][key] for key in ["name", "image", "securityContext"]},
        "args": ["run", "--", "busybox", "sh", "-c", "echo leased $CARLA_HOST"],
        "env": [
            {"name": "CARLAD_ADDR", "value": "carlad-peers:50051"},
            {"name": "CARLAD_TOKEN", "valueFrom": token},
        ],
    }
    job = {"containers": [container], "securityContext": spec["securityContext"]}
    job["restartPolicy"] = "Never"
    fleet.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job"}, "spec": job})

    def end() -> str | None:
        phase: str = fleet.get("pod/job")["status"]["phase"]
        return phase if phase in {"Succeeded", "Failed"} else None

    phase, output = eventually("the job has ended", end), fleet.kubectl("logs", "job")
    assert phase == "Succeeded", output
    assert {f"leased {pod.ip}" for pod in pods} & set(output.splitlines())


def test_a_real_recording_is_uploaded_and_replayed(
    real_recordings: Path, client: Client, pods: list[Pod]
) -> None:
    file = real_recordings / "v0.9.15-town03-collision.log"
    lease = client.acquire(pods[0])
    address = lease["daemonAddress"]
    with client.hold(lease):
        stored = json.loads(client.cli(address, "--json", "recording", "upload", str(file)))
        assert stored["sha256"] == run("sha256sum", str(file)).split()[0]

        play = {"lease": lease["name"], "recording": stored["name"], "options": {"time_factor": 20}}
        replay = client.call(address, "ReplayService/PlayReplay", **play)
        with client.stream(address, "ReplayService/WatchReplay", name=replay["name"]) as updates:
            *_, last = updates
        assert (last["state"], last["progress"]) == ("COMPLETED", 1)

        world = client.call(address, "WorldService/ListActors", server=lease["server"])
        live = {actor["id"] for actor in world["actors"]}
        cars = [actor for actor in last["actors"] if actor["blueprint"].startswith("vehicle.")]
        assert cars
        assert {car.get("liveId") for car in cars} <= live
