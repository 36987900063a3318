"""The kubelet's own gRPC probe follows both stages of a simulator's readiness."""

from calls import Client, finish_boot
from kube import Pod, Release, eventually, namespace


def refusals(release: Release) -> int:
    """How often the daemon has answered a probe with no."""
    events = release.get("events", "--field-selector=reason=Unhealthy")["items"]
    return sum(event["count"] for event in events if "NOT_SERVING" in event["message"])


def assert_stays_unready(release: Release, pod: Pod) -> None:
    before = refusals(release)
    eventually("the kubelet has asked again", lambda: refusals(release) > before)
    assert not release.pod(pod.name).ready
    assert not release.endpoints()


def test_a_pod_is_ready_only_while_its_simulator_is() -> None:
    with namespace("boot") as release:
        release.upgrade({"config": {"simulator": {"arguments": ["--standin-hold=boot"]}}})
        client, pod = Client(release.token()), release.started()
        client.await_server(pod, state="STARTING")
        assert_stays_unready(release, pod)
        finish_boot(pod)
        release.settled()

        release.kill(pod, client.server(pod)["pid"])
        client.await_server(pod, state="STARTING", generation="2")
        eventually("the pod has left the Service", lambda: not release.endpoints())
        finish_boot(pod)
        assert [(it.name, it.restarts) for it in release.settled()] == [(pod.name, 0)]


def test_with_ros_a_simulator_that_answers_is_not_enough() -> None:
    with namespace("ros") as release:
        release.upgrade({"ros2": {"enabled": True, "domainId": 7, "mapTopic": "waived"}})
        client, pod = Client(release.token()), release.started()
        # This image has no carlad-ros.
        server = client.await_server(pod, state="DEGRADED")
        assert (server["ros"]["condition"], server["ros"]["domainId"]) == ("CANNOT_VERIFY", 7)
        assert_stays_unready(release, pod)
