"""`carlad batch submit --to kubernetes`, in a namespace of the `restricted` level."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from calls import Client
from kube import eventually, namespace

import batches
from batches import Project

USER = 1234
FILE = """
command = ["/bin/busybox", "sh", "item.sh", "{{n}}"]

[matrix]
n = {{ from = 1, to = {count} }}

[kubernetes]
image = "localhost/carlad:standin"
namespace = "batch"
claim = "work"
mount_path = "{folder}"
parallel = 3
items_per_task = 8
# This cluster has no proxy for the other Service.
service = "carlad-peers"
token_secret = "carlad-token"
container.imagePullPolicy = "Never"
"""
# In their first attempts, some items wait for their pods or their simulators to be killed.
ITEM = """
[ "$CARLAD_ATTEMPT" = 1 ] && case $1 in 3|12|21|30)
  echo "$1 $CARLAD_ADDR $CARLAD_SERVER" >> waiting; exec busybox sleep 1000;;
esac
carlad server get "$CARLAD_SERVER" && echo $1 >> finished
"""


@pytest.fixture(scope="module")
def cluster():
    """The release, and the folder of its claim."""
    Path.home().chmod(0o755)
    with namespace("batch") as release, tempfile.TemporaryDirectory() as folder:
        release.make_claim("work", Path(folder))
        release.upgrade({"replicas": 2, "pool": {"size": 2}})
        release.settled()
        yield release, Path(folder)


@pytest.fixture
def project(cluster, monkeypatch):
    """A user who is not root submits, with copies of what only root may read."""
    folder = Path(tempfile.mkdtemp(prefix="$(HOME) ", dir=cluster[1]))
    for file in (batches.CARLAD, shutil.which("kubectl")):
        shutil.copy(file, folder)
    (folder / "kubeconfig").write_text(cluster[0].kubectl("config", "view", "--flatten"))
    os.chown(folder, USER, USER)
    monkeypatch.setattr(batches, "CARLAD", folder / "carlad")
    env = {"PATH": str(folder), "HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}
    made = Project(folder, {"user": USER, "group": USER, "extra_groups": [], "env": env})
    yield made
    print(made.report())
    made.batch("cancel")


def pod_of_task(release, index):
    labels = f"--selector=batch.kubernetes.io/job-completion-index={index}"
    [pod] = release.get("pods", labels, "--field-selector=status.phase=Running")["items"]
    return pod["metadata"]["name"]


def test_forty_items_end_done_once_through_killed_simulators_and_a_deleted_pod(cluster, project):
    release, folder = cluster
    project.write("batch.toml", FILE.format(count=40, folder=folder))
    project.write("item.sh", ITEM)
    first = project.submit("--to=kubernetes")
    assert (first["items"], first["tasks"]) == (40, 5)

    for count in range(4):
        line = eventually("an item waits", lambda at=count: project.lines("waiting")[at:])[0]
        n, address, server = line.split()
        if n == "12":
            assert project.submit("--to=kubernetes")["items"] == 0
            release.kubectl("delete", "pod", pod_of_task(release, 1), "--wait=false")
            assert project.submit("--to=kubernetes")["items"] == 0
        else:
            [pod] = [pod for pod in release.pods() if pod.address == address]
            found = Client(release.token()).call(address, "ServerService/GetServer", name=server)
            release.kill(pod, found["pid"])

    release.kubectl("wait", "--for=condition=Complete", "--timeout=120s", *first["jobs"])
    assert project.batch("status").returncode == 0
    expected = {n: ["done"] for n in range(1, 41)} | {12: ["interrupted", "done"]}
    assert project.attempts() == expected | {n: ["simulator_failed", "done"] for n in (3, 21, 30)}
    assert sorted(map(int, project.lines("finished"))) == list(range(1, 41))
    logs = project.folder.glob("out/items/*/attempts/*/simulator.log")
    assert sum("stand-in" in log.read_text() for log in logs) == 44


def test_cancel_frees_the_items_and_a_failed_item_gets_no_second_pod(cluster, project):
    release, folder = cluster
    project.write("batch.toml", FILE.format(count=1, folder=folder))
    project.write("item.sh", "echo >> started; [ $CARLAD_ATTEMPT = 1 ] && exec busybox sleep 1000")
    project.submit("--to=kubernetes")
    eventually("the item runs", lambda: project.lines("started"))
    assert project.batch("cancel").stdout == "cancelled 1 task\n"

    [job] = project.submit("--to=kubernetes")["jobs"]
    release.kubectl("wait", "--for=condition=Failed", "--timeout=120s", job)
    assert release.get(job)["status"]["failed"] == 1
    assert project.attempts() == {1: ["interrupted", "command_failed"]}
