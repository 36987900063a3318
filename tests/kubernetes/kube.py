"""kubectl and helm, on the cluster that cluster/up.sh started."""

import base64
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Json = dict[str, Any]

DEPLOY = Path(__file__).resolve().parents[2] / "deploy"
CHART = str(DEPLOY / "helm/carlad")
# Only a failing test waits this many seconds.
TIMEOUT = 120.0

STANDIN: Json = {
    "image": {"repository": "localhost/carlad", "tag": "standin", "pullPolicy": "Never"},
    "pool": {"standin": True},
    "env": [
        {"name": "CARLAD_STANDIN_CATALOGUE", "value": "exact"},
        {"name": "CARLAD_STANDIN_SUBSCRIBE_DELAY", "value": "0.01"},
    ],
    "gpu": {"count": 0},
    "resources": {"requests": {"cpu": "10m", "memory": "10Mi"}},
}


class RefusedError(Exception):
    """A program failed. The message is its standard error."""


def run(*command: str, stdin: str = "", env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RefusedError(done.stderr)
    return done.stdout


def eventually(what: str, ask: Callable[[], T | None]) -> T:
    """Asks at a pace that leaves the cluster some CPU, and returns the first true answer."""
    deadline = time.monotonic() + TIMEOUT
    while not (answer := ask()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"never saw that {what}")
        time.sleep(0.3)
    return answer


def merged(base: Json, changes: Json) -> Json:
    both = [key for key in changes if isinstance(base.get(key), dict)]
    return {**base, **changes, **{key: merged(base[key], changes[key]) for key in both}}


def render(values: Json, release: str = "carlad") -> str:
    return run("helm", "template", release, CHART, "--values=-", stdin=json.dumps(values))


def store(manifest: str) -> Json:
    """What the API server would store."""
    strictly = ["--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=json"]
    stored: Json = json.loads(run("kubectl", "apply", *strictly, "--filename=-", stdin=manifest))
    return stored


def admit(values: Json, release: str = "carlad") -> Json:
    """The chart's objects by kind, as the API server would store them."""
    return {item["kind"]: item for item in store(render(values, release))["items"]}


def advertise(resource: str, count: int) -> None:
    """Gives the node devices that exist for the scheduler alone."""
    patch = json.dumps({"status": {"capacity": {resource: str(count)}}})
    run("kubectl", "patch", "node/node1", "--subresource=status", "--patch", patch)


@dataclass(frozen=True)
class Pod:
    name: str
    ip: str
    ready: bool
    terminating: bool
    unschedulable: bool
    restarts: int

    @classmethod
    def parse(cls, pod: Json) -> "Pod":
        metadata, status = pod["metadata"], pod["status"]
        conditions = {condition["type"]: condition for condition in status.get("conditions", [])}
        return cls(
            name=metadata["name"],
            ip=status.get("podIP", ""),
            ready=conditions.get("Ready", {}).get("status") == "True",
            terminating="deletionTimestamp" in metadata,
            unschedulable=conditions.get("PodScheduled", {}).get("reason") == "Unschedulable",
            restarts=sum(state["restartCount"] for state in status.get("containerStatuses", [])),
        )

    @property
    def address(self) -> str:
        return f"{self.ip}:50051"


@dataclass
class Release:
    """The chart with the stand-in, as the release `carlad` in a namespace of its own."""

    namespace: str
    values: Json

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        return run("kubectl", "--namespace", self.namespace, *arguments, stdin=stdin)

    def get(self, *what: str) -> Json:
        found: Json = json.loads(self.kubectl("get", *what, "--output=json"))
        return found

    def create(self, manifest: Json) -> None:
        self.kubectl("create", "--filename=-", stdin=json.dumps(manifest))

    def make_claim(self, name: str, folder: Path) -> None:
        folder.chmod(0o777)
        both = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        size = {"storage": "1Gi"}
        volume: Json = {"capacity": size, "hostPath": {"path": str(folder)}}
        claim: Json = {"resources": {"requests": size}, "volumeName": name}
        for kind, spec in [("PersistentVolume", volume), ("PersistentVolumeClaim", claim)]:
            header = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}
            self.create({**header, "spec": {**both, **spec}})

    def upgrade(self, changes: Json) -> None:
        """Installs or upgrades, and does not wait for the pods."""
        self.values = merged(self.values, changes)
        upgrade = ["helm", "upgrade", "--install", "--namespace", self.namespace, "--values=-"]
        run(*upgrade, "carlad", CHART, stdin=json.dumps(self.values))

    def token(self) -> str:
        return base64.b64decode(self.get("secret/carlad-token")["data"]["token"]).decode()

    def pods(self) -> list[Pod]:
        pods = self.get("pods", "--selector=app.kubernetes.io/name=carlad")
        return [Pod.parse(pod) for pod in pods["items"]]

    def pod(self, name: str) -> Pod:
        return Pod.parse(self.get("pod", name))

    def endpoints(self) -> set[str]:
        """The IPs that a Service proxy would send clients to."""
        slices = self.get("endpointslices", "--selector=kubernetes.io/service-name=carlad")
        endpoints = [one for item in slices["items"] for one in item["endpoints"] or []]
        return {one["addresses"][0] for one in endpoints if one["conditions"]["ready"]}

    def settled(self) -> list[Pod]:
        """Waits until there are just the wanted pods, all behind the Service."""

        def all_ready() -> list[Pod] | None:
            pods = self.pods()
            ready = {pod.ip for pod in pods if pod.ready and not pod.terminating}
            complete = len(ready) == len(pods) == self.values.get("replicas", 1)
            return pods if complete and self.endpoints() == ready else None

        return eventually(f"the pods of {self.namespace} are ready", all_ready)

    def started(self) -> Pod:
        """Waits until the only pod has an address."""
        return eventually("a pod runs", lambda: next((pod for pod in self.pods() if pod.ip), None))

    def kill(self, pod: Pod, pid: int) -> None:
        self.kubectl("exec", pod.name, "--", "busybox", "kill", "-KILL", str(pid))

    def report(self) -> str:
        """What pytest shows beside a failure."""
        logs = ["logs", "--selector=app.kubernetes.io/name=carlad", "--prefix", "--ignore-errors"]
        warnings = self.kubectl("events", "--types=Warning")
        return self.kubectl("get", "pods") + warnings + self.kubectl(*logs, "--tail=30")


@contextmanager
def namespace(name: str) -> Iterator[Release]:
    """A release that is not installed yet, where only the strictest Pod Security level may run."""
    release = Release(name, STANDIN)
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    metadata = {"name": name, "labels": labels}
    release.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    try:
        yield release
    finally:
        print(release.report())
        release.kubectl("delete", "deployments,pods", "--all", "--now", "--wait=false")
