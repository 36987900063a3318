import base64
import re

import pytest
from pixels import COLLISION, HERO, ROAD, on_map
from playwright.sync_api import expect

import carlad
import support
from carlad.v1.replay_pb2 import GetReplayRequest, Replay
from support import COMMON_CAR, until

DROP = """([name, content]) => {
  const dropped = new DataTransfer();
  dropped.items.add(new File([Uint8Array.from(atob(content), (it) => it.charCodeAt(0))], name));
  return dropped;
}"""


def drop(page, name, content):
    files = page.evaluate_handle(DROP, [name, base64.b64encode(content).decode()])
    page.get_by_text("Drop CARLA recorder files").dispatch_event("drop", {"dataTransfer": files})


@pytest.fixture
def drive(daemon, connect):
    """The bytes of 20 s in which the hero drives along x from a standstill. Its server is gone."""
    daemon.start_standin("sim")
    client = connect(daemon)
    with client.lease_server("sim") as sim:
        car = sim.spawn(COMMON_CAR, carlad.pose(x=0, y=0), role_name="hero")
        sim.step()
        with sim.record("made.log"):
            for _ in range(400):
                sim.step({car.id: carlad.VehicleControl(throttle=0.2)})
    client.download("made.log", daemon.folder / "made.log")
    daemon.cli("recording", "delete", "made.log")
    daemon.cli("server", "delete", "sim")
    return (daemon.folder / "made.log").read_bytes()


def test_a_dropped_file_is_scrubbed_and_then_played(
    page, visit, connect, daemon, drive, screenshot
):
    visit(daemon, "recordings")
    expect(page.get_by_text("The store has no recordings")).to_be_visible()
    drop(page, "<b>notes</b>.txt", b"not a recording")
    expect(page.get_by_role("alert")).to_contain_text("Not a CARLA recording")
    expect(page.get_by_text("<b>notes</b>.txt")).to_be_visible()
    drop(page, "My drive №1.log", drive)
    link = page.get_by_role("link", name="My_drive__1.log")
    expect(link).to_be_visible()
    screenshot("recordings")

    link.click()
    expect(page.get_by_text("has no roads for Town10HD_Opt")).to_be_visible()
    start = on_map(page, HERO)["x"]
    page.get_by_role("button", name="Play on a server").click()
    expect(page.get_by_role("dialog")).to_contain_text("It needs a server that runs")
    page.keyboard.press("Escape")
    slider = page.get_by_role("slider", name="Time")
    slider.press("Shift+ArrowRight")
    on_map(page, HERO, lambda it: it["x"] > start + 20)
    slider.press(" ")
    expect(page.locator(".time")).to_contain_text(re.compile(r"^0:(0[6-9]|[12])"))
    page.get_by_role("button", name=re.compile("^(Pause|Play)$")).click()
    page.goto(page.url.split("?")[0] + "?t=7")
    expect(page.locator(".time")).to_contain_text("0:07.0 /")

    daemon.start_standin("sim")
    page.keyboard.press("1")
    expect(page.get_by_role("link", name="sim")).to_be_visible()
    page.go_back()
    page.get_by_role("button", name="Play on a server").click()
    page.get_by_role("dialog").get_by_label("Speed").select_option("0.25")
    page.get_by_role("dialog").get_by_role("button", name="Play").click()
    controls, replays = page.get_by_role("group", name="Replay"), connect(daemon).api.replays

    def replay_has(state, factor):
        replay = replays.GetReplay(GetReplayRequest(name="sim"))
        return (replay.state, replay.time_factor, replay.start_seconds) == (state, factor, 7)

    moving = re.compile(r"hero.*°(?!0\.0 )\d+\.\d m/s")
    expect(page.get_by_role("region", name="Actors")).to_contain_text(moving)
    controls.get_by_role("button", name="Pause").click()
    until("it is paused", lambda: replay_has(Replay.PAUSED, 0))
    on_map(page, HERO)
    screenshot("server-replay")
    controls.get_by_role("button", name="Resume").click()
    until("it goes on", lambda: replay_has(Replay.PLAYING, 0.25))
    expect(controls.get_by_role("button", name="Pause")).to_be_visible()
    controls.get_by_label("Speed").select_option("0.5")
    until("it is faster", lambda: replay_has(Replay.PLAYING, 0.5))
    controls.get_by_role("button", name="Stop replay").click()
    expect(controls).to_be_hidden()
    expect(page.get_by_text(re.compile("^0 vehicles"))).to_be_visible()

    page.keyboard.press("2")
    page.get_by_role("button", name="Delete My_drive").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("The store has no recordings")).to_be_visible()


def test_a_real_collision_is_shown_on_its_towns_roads(
    page, visit, stack, real_recordings, real_maps, screenshot
):
    daemon = stack.enter_context(support.daemon(f'standin_maps = ["{real_maps}"]'))
    file = real_recordings / "v0.9.15-town03-collision.log"
    collisions = daemon.cli("recording", "collisions", str(file))
    visit(daemon, "recordings")
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_role("link", name=file.name).click()
    on_map(page, ROAD)
    rows = page.get_by_role("region", name="Collisions").get_by_role("button")
    expect(rows).to_have_count(len(collisions))
    assert page.locator(".marks i").count() > 0
    rows.first.click()
    assert float(page.get_by_role("slider").input_value()) == pytest.approx(
        collisions[0]["timeSeconds"]
    )
    on_map(page, COLLISION, lambda it: abs(it["x"]) < 40 and abs(it["y"]) < 40)
    screenshot("recording")


def test_a_stand_ins_own_town_is_not_passed_off_as_the_recorded_one(
    page, visit, daemon, real_recordings
):
    daemon.start_standin("sim", "--map", "Town03")
    daemon.cli("recording", "upload", str(real_recordings / "v0.9.15-town03-collision.log"))
    visit(daemon, "recordings/v0.9.15-town03-collision.log")
    expect(page.get_by_text("is not the town that these vehicles drive in")).to_be_visible()
