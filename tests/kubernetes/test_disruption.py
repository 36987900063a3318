"""What happens to leases when pods go."""

import json

import grpc
import pytest
from calls import Client, fails_with
from kube import Pod, RefusedError, Release, eventually


def test_a_deleted_pod_fails_its_lease_and_the_others_go_on(
    fleet: Release, client: Client, pods: list[Pod]
) -> None:
    lost, *kept = [client.acquire(pod, local_only=True) for pod in pods]
    with client.hold(lost) as updates:
        fleet.kubectl("delete", "pod", lost["daemon"], "--now", "--wait=false")
        with fails_with(grpc.StatusCode.UNAVAILABLE):
            next(updates)

    for lease in kept:
        client.spawn(lease)
    # The two others are taken, so this waits for the pod that takes the deleted one's place.
    fresh = client.acquire(pods[1])
    assert fresh["daemon"] not in {pod.name for pod in pods}
    with fails_with(grpc.StatusCode.NOT_FOUND):
        client.call(fresh["daemonAddress"], "LeaseService/KeepLeaseAlive", name=lost["name"])
    for lease in [fresh, *kept]:
        assert client.release(lease)["endReason"] == "RELEASED"


def test_a_rolling_upgrade_waits_for_a_held_lease(
    fleet: Release, client: Client, pods: list[Pod]
) -> None:
    lease = client.acquire(pods[0], local_only=True)
    name = lease["daemon"]
    with client.hold(lease):
        fleet.upgrade({"pool": {"map": "Town01"}})

        def stalled() -> bool:
            """The holder's pod is told to go, and a new pod waits for its GPU."""
            now = fleet.pods()
            leaving = [pod.name for pod in now if pod.terminating]
            return leaving == [name] and any(pod.unschedulable for pod in now)

        eventually("the upgrade has gone as far as it can", stalled)
        eventually("the pod has failed its readiness probe", lambda: not fleet.pod(name).ready)
        assert pods[0].ip not in fleet.endpoints()
        with pytest.raises(RefusedError, match="timed out"):
            fleet.kubectl("rollout", "status", "deployment/carlad", "--timeout=1s")

        client.spawn(lease)
        with fails_with(grpc.StatusCode.UNAVAILABLE):
            client.acquire(pods[0], local_only=True)
        assert client.release(client.acquire(pods[0]))["daemon"] != name
        assert client.release(lease)["endReason"] == "RELEASED"

    for pod in fleet.settled():
        assert client.server(pod)["map"] == "Town01"
    assert fleet.token() == client.token


def test_the_budget_holds_back_a_second_eviction(
    fleet: Release, client: Client, pods: list[Pod]
) -> None:
    def evict(pod: Pod) -> None:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
        path = f"/api/v1/namespaces/{fleet.namespace}/pods/{pod.name}/eviction"
        fleet.kubectl("create", f"--raw={path}", "--filename=-", stdin=json.dumps(eviction))

    def budget() -> tuple[int, int]:
        status = fleet.get("poddisruptionbudget/carlad")["status"]
        return status["currentHealthy"], status["disruptionsAllowed"]

    eventually("one pod in three may go", lambda: budget() == (3, 1))
    # The lease keeps the GPU from the first pod's replacement.
    with client.hold(client.acquire(pods[0], local_only=True)):
        evict(pods[0])
        with pytest.raises(RefusedError, match="disruption budget"):
            evict(pods[1])
