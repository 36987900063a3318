"""Batches on a real Slurm, whose node has four CPUs and three GPUs."""

import subprocess
from pathlib import Path

from support import until

SUBMIT = ["--to=slurm", "--standin"]
FILE = 'command = ["sh", "item.sh", "{{n}}"]\n[matrix]\nn = {{ from = 1, to = {count} }}\n[slurm]\n'
# Items 5 and 19 stay in their first attempts, and every seventh kills its first simulator.
ITEM = r"""
simulator=$(carlad --json server get "$CARLAD_SERVER" | sed 's/.*"pid":\([0-9]*\).*/\1/')
if [ "$CARLAD_ATTEMPT" = 1 ]; then case $1 in
  5|19) echo "$1 ${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" >> staying; exec sleep 1000;;
  7|14|21|28|35) kill -KILL "$simulator"; exec sleep 1000;;
esac; fi
adapter=$(tr '\0' '\n' < "/proc/$simulator/cmdline" | sed -n 's/-graphicsadapter=//p')
echo "$1 $CUDA_VISIBLE_DEVICES $adapter $(id -u) $CARLA_PORT" >> finished
"""
# Vulkan counts the GPUs the other way round.
TOOLS = {
    "nvidia-smi": r"printf 'GPU-a, A\nGPU-b, B\nGPU-c, C\n'",
    "vulkaninfo": r"printf 'GPU0:\ndeviceUUID = c\nGPU1:\ndeviceUUID = b\nGPU2:\ndeviceUUID = a\n'",
}


def queue(*options):
    return subprocess.check_output(["squeue", "--array", "--noheader", *options], text=True).split()


def carlad_processes():
    def is_carlad(process):
        try:
            return (process / "exe").readlink().name == "carlad"
        except OSError:
            return False

    return [process.name for process in Path("/proc").glob("[0-9]*") if is_carlad(process)]


def test_forty_items_end_done_once_through_kills_a_cancel_and_a_preemption(project):
    table = 'parallel = 3\nitems_per_task = 2\ngres = "gpu:1"\noptions = ["--comment=a #b"]'
    project.write("batch.toml", FILE.format(count=40) + table)
    project.write("item.sh", ITEM)
    for name, body in TOOLS.items():
        project.write(name, f"#!/bin/sh\n{body}")
        (project.folder / name).chmod(0o755)
    project.how["env"]["PATH"] += f":{project.folder}"

    first = project.submit(*SUBMIT)
    assert (first["items"], first["tasks"], len(first["jobs"])) == (40, 20, 3)
    until("two items stay", lambda: len(project.lines("staying")) == 2)
    tasks = dict(line.split() for line in project.lines("staying"))
    assert queue(f"--jobs={tasks['5']}", "--format=%k") == ["a", "#b"]
    assert project.submit(*SUBMIT)["items"] == 0
    assert "submitted tasks still have" in project.batch("run", "--standin").stderr

    subprocess.run(["scancel", tasks["5"]], check=True)
    until("the task has gone", lambda: tasks["5"] not in queue("--format=%i"))
    assert project.submit(*SUBMIT)["items"] == 2

    until("one task alone runs", lambda: queue("--states=R,CG", "--format=%i") == [tasks["19"]])
    urgent = ["--partition=urgent", "--gres=gpu:3", "--output=/dev/null", "--wrap=true"]
    subprocess.run(["sbatch", *urgent], check=True)
    until("it is requeued", lambda: tasks["19"] not in queue("--states=R", "--format=%i"))
    assert project.submit(*SUBMIT)["items"] == 0

    until("the queue is empty", lambda: not queue())
    assert project.batch("status").returncode == 0
    expected = {n: ["simulator_failed", "done"] if n % 7 == 0 else ["done"] for n in range(1, 41)}
    assert project.attempts() == expected | {n: ["interrupted", "done"] for n in (5, 19)}
    finished = [tuple(map(int, line.split())) for line in project.lines("finished")]
    assert sorted(n for n, *_ in finished) == list(range(1, 41))
    assert {(cuda + adapter, user) for _, cuda, adapter, user, _ in finished} == {(2, 65534)}
    assert len({it[1] for it in finished}) == 3 and len({it[4] for it in finished}) >= 3
    assert not carlad_processes()


def test_arrays_take_turns_under_the_limit_and_cancel_ends_them_all(project):
    project.write("batch.toml", FILE.format(count=10) + "parallel = 1")
    project.write("item.sh", "echo $1 >> started; [ -e go ] || exec sleep 1000; [ $1 != 10 ]")
    scripts = project.batch("submit", *SUBMIT, "--dry-run").stdout.split("#!/bin/sh\n")[1:]
    assert len(scripts) == 2 and not (project.folder / "out").exists()

    jobs = project.submit(*SUBMIT)["jobs"]
    until("the second array waits", lambda: "Dependency" in queue("-j", jobs[1], "--format=%r"))
    until("an item runs", lambda: project.lines("started"))
    assert project.batch("cancel").stdout == "cancelled 10 tasks\n"
    assert (queue(), project.lines("started"), project.status()["waiting"]) == ([], ["1"], 10)

    project.write("go", "")
    project.write("batch.toml", FILE.format(count=10) + "items_per_task = 5")
    assert project.submit(*SUBMIT)["tasks"] == 2
    until("the queue is empty", lambda: not queue())
    assert [project.status()[key] for key in ("done", "failed")] == [9, 1]
    assert project.submit(*SUBMIT)["items"] == 0
    assert project.submit(*SUBMIT, "--retry-failed")["items"] == 1


def test_slurms_refusal_is_shown_and_leaves_the_items_free(project):
    project.write("batch.toml", FILE.format(count=1) + 'partition = "none"')
    project.write("item.sh", "")
    refused = project.batch("submit", *SUBMIT)
    assert refused.returncode == 1 and "invalid partition" in refused.stderr
    assert project.batch("run", "--standin").returncode == 0
