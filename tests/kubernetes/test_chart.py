"""What the chart renders, as the real API server judges it. No pod runs."""

import json
import re
from typing import Any

import pytest
import tomllib
from kube import CHART, DEPLOY, Json, RefusedError, admit, render, run, store

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
EVERY_OPTION: Json = {
    "image": {"tag": "1.0@sha256:" + "0" * 64},
    "imagePullSecrets": [{"name": "pull"}],
    "replicas": 2,
    "pool": {"size": 2},
    "gpu": {"count": 2, "driverCapabilities": "graphics,utility"},
    "ros2": {"enabled": True},
    "auth": {"existingSecret": "123"},
    "tls": {"existingSecret": "true", "mutual": True},
    "recordings": {"existingClaim": "null"},
    "maxUnavailable": 2,
    "autoscaling": {"enabled": True, "leasedPercent": 75},
    "env": [{"name": "OMP_NUM_THREADS", "value": "4"}],
    "resources": {"limits": {"memory": "16Gi"}},
    "podLabels": {"team": "1", "app.kubernetes.io/name": "not-the-selector"},
    "nodeSelector": {"gpu": "true"},
    "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
    "affinity": {"nodeAffinity": {}},
    "priorityClassName": "batch",
    "runtimeClassName": "nvidia",
}


def container(objects: Json) -> Any:
    return objects["Deployment"]["spec"]["template"]["spec"]["containers"][0]


def open_ports(objects: Json) -> list[list[int | str]]:
    rules = objects["NetworkPolicy"]["spec"]["ingress"]
    assert all(rule["from"] for rule in rules), "a rule without sources admits everyone"
    return [[port.get("port", port["protocol"]) for port in rule["ports"]] for rule in rules]


def test_helm_finds_no_fault() -> None:
    run("helm", "lint", "--strict", CHART)


def test_by_default_a_pod_asks_for_a_gpu_and_has_a_network_policy() -> None:
    objects = admit({})
    assert container(objects)["resources"]["limits"] == {"nvidia.com/gpu": "1"}
    assert {"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "all"} in container(objects)["env"]
    assert open_ports(objects) == [[50051], [50051, 2000, 2001], [9464]]
    assert "HorizontalPodAutoscaler" not in objects


def test_every_option_is_valid() -> None:
    objects = admit(EVERY_OPTION)
    assert container(objects)["resources"]["limits"] == {"nvidia.com/gpu": "2", "memory": "16Gi"}
    assert open_ports(objects)[1] == [50051, 2000, 2001, 2004, 2005, "UDP"]
    assert objects["PodDisruptionBudget"]["spec"]["maxUnavailable"] == 2
    assert "Secret" not in objects
    autoscaler = objects["HorizontalPodAutoscaler"]["spec"]
    assert autoscaler["minReplicas"] == 2
    assert autoscaler["metrics"][0]["pods"]["target"]["averageValue"] == "1500m"
    assert "replicas:" not in render(EVERY_OPTION), "an upgrade would undo the autoscaler's work"


def test_options_can_be_turned_off() -> None:
    off = {"enabled": False}
    no_gpu = {"gpu": {"count": 0}, "pool": {"nullrhi": True}}
    unset = dict.fromkeys(["resources", "podSecurityContext", "securityContext", "podLabels"])
    objects = admit({"networkPolicy": off, "disruptionBudget": off, **no_gpu, **unset})
    assert set(objects) == {"ConfigMap", "Deployment", "Secret", "Service"}
    assert container(objects)["resources"] == {}
    assert {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"} in container(objects)["env"]


def test_empty_lists_of_sources_admit_nobody() -> None:
    assert open_ports(admit({"networkPolicy": {"clients": [], "scrapers": []}})) == [[50051]]


def test_zenoh_opens_its_router_alone() -> None:
    objects = admit({"ros2": {"enabled": True, "rmw": "zenoh"}})
    assert open_ports(objects)[1] == [50051, 2000, 2001, 7447]


def test_the_bridge_runs_beside_the_daemon_with_its_credentials() -> None:
    rig, parameters = '{"objects": []}\n# {{ é }}\n', {"clock": "lockstep", "launch": {"map": "3"}}
    bridge = {"enabled": True, "rig": rig, "parameters": parameters}
    objects = admit(EVERY_OPTION | {"bridge": bridge, "ros2": {"rmw": "cyclonedds", "domainId": 5}})
    daemon, sidecar = objects["Deployment"]["spec"]["template"]["spec"]["containers"]
    variables = {entry["name"]: entry["value"] for entry in sidecar["env"]}
    assert variables["CARLAD_TLS_SERVER_NAME"].endswith(".svc")
    assert (variables["RMW_IMPLEMENTATION"], variables["ROS_DOMAIN_ID"]) == (
        "rmw_cyclonedds_cpp",
        "5",
    )
    assert (sidecar["image"], sidecar["securityContext"]) == (
        daemon["image"],
        daemon["securityContext"],
    )
    assert "limits" not in sidecar["resources"]
    assert open_ports(objects)[1][-1] == "UDP"

    files = objects["ConfigMap"]["data"]
    given = json.loads(files["bridge.yaml"])["carlad"]["ros__parameters"]
    assert given == parameters | {
        "rig": "/etc/carlad/rig",
        "pool": "default",
        "pool_local_only": True,
    }
    assert files["rig"] == rig


def test_values_without_the_key_of_the_bridge_still_do() -> None:
    assert len(admit({"bridge": None})["Deployment"]["spec"]["template"]["spec"]["containers"]) == 1


@pytest.mark.parametrize(
    ("values", "safe_to_evict"),
    [
        ({}, "false"),
        ({"drainSeconds": 541, "podAnnotations": None}, "false"),
        ({"drainSeconds": 540}, None),
        ({"podAnnotations": {SAFE_TO_EVICT: "true"}}, "true"),
    ],
)
def test_the_cluster_autoscaler_cannot_cut_a_drain_short(
    values: Json, safe_to_evict: str | None
) -> None:
    pod = admit(values)["Deployment"]["spec"]["template"]
    assert pod["metadata"]["annotations"].get(SAFE_TO_EVICT) == safe_to_evict
    assert safe_to_evict or pod["spec"]["terminationGracePeriodSeconds"] <= 600
    install = ["helm", "install", "notes", CHART, "--dry-run=client", "--values=-"]
    notes = run(*install, stdin=json.dumps(values)).partition("NOTES:")[2]
    assert ("cluster autoscaler" in notes) == (safe_to_evict == "false")


def test_the_manuals_job_gives_each_item_its_own_retries() -> None:
    manual = (DEPLOY.parent / "docs/kubernetes.md").read_text()
    (manifest,) = re.findall(r"```yaml\n(apiVersion: batch/v1\n.*?)```", manual, re.S)
    job = store(manifest)["spec"]
    assert (job["completionMode"], job["backoffLimitPerIndex"]) == ("Indexed", 2)
    assert job["backoffLimit"] > 3 * job["completions"], "the items would share their retries"
    assert "$(JOB_COMPLETION_INDEX)" in job["template"]["spec"]["containers"][0]["command"]


@pytest.mark.parametrize("release", ["123", "true", "a.b", "x" * 53])
def test_any_release_name_gives_valid_names(release: str) -> None:
    assert admit({}, release)["Service"]["metadata"]["name"].startswith("carlad-")


def test_the_api_server_would_notice_a_misspelt_field() -> None:
    with pytest.raises(RefusedError, match=r"unknown field.*nodeAfinity"):
        admit({"affinity": {"nodeAfinity": {}}})


@pytest.mark.parametrize(
    "text",
    ['"\n[tls]\nkey = "x', "'; $(id) \\ \\u0041", "{{ .Values }} #: &a *b", "3", "é\t\x7f\x85 "],
)
def test_text_stays_text(text: str) -> None:
    tables = {
        "simulator": {"arguments": [text], "environment": {text: text}},
        "limits": {"upload_bytes": 1 << 40},
    }
    objects = admit({"pool": {"map": text}, "config": tables, "podAnnotations": {"note": text}})
    config = tomllib.loads(objects["ConfigMap"]["data"]["carlad.toml"])
    assert config["pools"][0]["map"] == text
    assert config["simulator"] == tables["simulator"]
    assert repr(config["limits"]["upload_bytes"]) == "1099511627776"
    assert "tls" not in config
    assert objects["Deployment"]["spec"]["template"]["metadata"]["annotations"]["note"] == text


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replica": 3}, "replica"),
        ({"replicas": "3"}, "replicas"),
        ({"pool": {"mapp": "Town01"}}, "mapp"),
        ({"pool": {"size": 0}}, "size"),
        ({"pool": {"size": 1.5}}, "size"),
        ({"pool": {"quality": "low"}}, "quality"),
        ({"pool": {"standin": "false"}}, "standin"),
        ({"image": {"tag": 1.10}}, "tag"),
        ({"gpu": {"driverCapabilities": "compute,utility"}}, "driverCapabilities"),
        ({"gpu": {"count": 0}}, "pool.nullrhi"),
        ({"gpu": {"count": 2}}, "multiple of gpu.count"),
        ({"ros2": {"rmw": "fastrtps"}}, "rmw"),
        ({"ros2": {"enabled": True, "domainId": 232}, "pool": {"size": 2}}, "ros2.domainId"),
        ({"bridge": {"enabled": True}}, "bridge.rig"),
        (EVERY_OPTION | {"bridge": {"enabled": True, "rig": "{}"}}, "pool.size to 1"),
        ({"drainSeconds": -1}, "drainSeconds"),
        ({"auth": {"existingSecret": "a\nb: c"}}, "existingSecret"),
        ({"tls": {"mutual": True}}, "tls.existingSecret"),
        ({"sharedMemory": "2GB"}, "sharedMemory"),
        ({"networkPolicy": {"clients": [{"matchLabels": {}}]}}, "matchLabels"),
        ({"maxUnavailable": 0}, "maxUnavailable"),
        ({"autoscaling": {"leasedPercent": 100}}, "leasedPercent"),
        ({"autoscaling": {"enabled": True}, "replicas": 11}, "maxReplicas"),
        ({"config": {"insecure": True}}, "insecure"),
    ],
)
def test_a_bad_value_is_refused_by_name(values: Json, named: str) -> None:
    with pytest.raises(RefusedError, match=named):
        render(values)
