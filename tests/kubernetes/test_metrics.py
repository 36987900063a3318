"""The queries of the dashboard and the autoscaler, put to a Prometheus that scrapes the pods."""

import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import urlopen

import grpc
from calls import Client, fails_with
from kube import DEPLOY, Pod, Release, admit, eventually

DASHBOARD = json.loads((DEPLOY / "grafana/carlad.json").read_text())
# Fixed, as the cluster has a network of its own.
ADDRESS = "127.0.0.1:9090"


@contextmanager
def prometheus(fleet: Release, pods: list[Pod], folder: Path) -> Iterator[None]:
    annotations = fleet.get("pod", pods[0].name)["metadata"]["annotations"]
    targets = [f"{pod.ip}:{annotations['prometheus.io/port']}" for pod in pods]
    job = {"job_name": "pods", "scrape_interval": "500ms", "static_configs": [{"targets": targets}]}
    (folder / "config.yaml").write_text(json.dumps({"scrape_configs": [job]}))
    flags = ["--config.file=config.yaml", "--storage.tsdb.path=data", "--log.level=warn"]
    command = ["prometheus", *flags, f"--web.listen-address={ADDRESS}"]
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            eventually("every pod is scraped", lambda: scraped() == len(pods))
            yield
        finally:
            process.kill()


def query(expression: str) -> Any:
    expression = expression.replace("$job", "pods").replace("$__rate_interval", "1m")
    with urlopen(f"http://{ADDRESS}/api/v1/query?{urlencode({'query': expression})}") as reply:
        return json.load(reply)["data"]["result"]


def scraped() -> int:
    try:
        return len(query("up == 1"))
    except URLError:
        return 0


def await_series(expression: str, labels: set[str]) -> None:
    def found() -> bool:
        return any(labels <= series["metric"].keys() for series in query(expression))

    eventually(f"{expression} has a series with the labels {labels}", found)


def test_the_dashboard_and_the_autoscaler_name_what_pods_serve(
    fleet: Release, client: Client, pods: list[Pod], tmp_path: Path
) -> None:
    with prometheus(fleet, pods, tmp_path):
        # Some panels leave out what has not happened: a failed call, a timed call, a restart.
        with fails_with(grpc.StatusCode.UNAUTHENTICATED):
            Client("").server(pods[0])
        client.release(client.acquire(pods[0]))
        fleet.kill(pods[1], client.server(pods[1])["pid"])

        # This failure is the first of its kind, which `increase` must not miss.
        with fails_with(grpc.StatusCode.NOT_FOUND):
            client.call(pods[0].address, "LeaseService/AcquireLease", pool="absent")
        await_series('increase(carlad_call_failures_total{reason="POOL_NOT_FOUND"}[1m]) > 0', set())

        for target in (target for panel in DASHBOARD["panels"] for target in panel["targets"]):
            await_series(
                target["expr"], set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
            )
        (job,) = (it for it in DASHBOARD["templating"]["list"] if it["type"] == "query")
        metric, label = re.findall(r"\w+", job["query"].removeprefix("label_values"))
        await_series(metric, {label})

        autoscaler = admit({"autoscaling": {"enabled": True}})["HorizontalPodAutoscaler"]
        metric = autoscaler["spec"]["metrics"][0]["pods"]["metric"]["name"]

        def for_each_pod() -> list[str]:
            return sorted(it["value"][1] for it in query(f"sum by (instance) ({metric})"))

        eventually("idle pods report 0", lambda: for_each_pod() == ["0", "0", "0"])
        with client.hold(client.acquire(pods[2])):
            eventually("the lease is counted", lambda: for_each_pod() == ["0", "0", "1"])
