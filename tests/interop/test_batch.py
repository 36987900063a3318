"""Items that use the official client, and leave their world in disorder."""

import sys

from batches import Project

ITEM = """
import os, sys, carla
world = carla.Client("127.0.0.1", int(sys.argv[1])).get_world()
world.wait_for_tick()
found = world.get_settings().synchronous_mode, len(world.get_actors().filter("vehicle.*"))
print(*found, os.environ["CARLAD_SERVER"], file=open("found", "a"), flush=True)
car = world.get_blueprint_library().find("vehicle.nissan.patrol")
world.spawn_actor(car, world.get_map().get_spawn_points()[0])
world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05))
os._exit(int(sys.argv[2]))
"""


def test_each_item_finds_a_clean_world_also_after_a_failure(tmp_path):
    project = Project(tmp_path)
    command = [sys.executable, "item.py", "{port}", "{n}"]
    project.write("batch.toml", f"command = {command}\n[matrix]\nn = [0, 1, 2]")
    project.write("item.py", ITEM)
    assert project.batch("run", "--standin").returncode == 1
    assert project.lines("found") == ["False 0 servers/batch-0"] * 3
    assert project.attempts() == {0: ["done"], 1: ["command_failed"], 2: ["command_failed"]}
