"""A batch on a disk that is really full. It is in this suite as it needs to mount one."""

import subprocess

import pytest


@pytest.mark.parametrize("room", ["size=256k", "nr_inodes=30"])
def test_a_full_disk_stops_a_batch_and_costs_nothing(project, room):
    project.write(
        "batch.toml",
        'command = ["sh", "item.sh", "{n}"]\nretries = 0\n[matrix]\nn = { from = 1, to = 6 }',
    )
    # It does not say why it fails.
    project.write("item.sh", 'head -c 70k /dev/zero 2>&- >"$CARLAD_OUT/x" && echo $1 >> finished')
    out = project.folder / "out"
    out.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", room, "tmpfs", out], check=True)
    try:
        stopped = project.batch("run", "--standin")
        assert stopped.returncode == 1 and "free some space" in stopped.stderr
        assert 0 < len(project.results()) < 6 and project.status()["failed"] == 0
        subprocess.run(["mount", "-o", "remount,size=9m,nr_inodes=999", out], check=True)
        assert project.batch("run", "--standin").returncode == 0
        assert sorted(project.lines("finished")) == list("123456")
    finally:
        subprocess.run(["umount", out], check=True)
