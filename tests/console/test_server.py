import re
import signal

from pixels import HERO, ROAD, content, is_centred, on_map
from playwright.sync_api import expect

import carlad
import simulator
import support
from browser import serving
from support import COMMON_CAR, until

FRAME = re.compile(r"frame \d+")
SMALL = {"image_size_x": 320, "image_size_y": 180}
OUT_OF_MEMORY = "Fatal error: Out of memory on Vulkan; MemoryTypeIndex=1 <script>"


def test_a_job_that_holds_its_server_is_watched(page, visit, connect, daemon, screenshot):
    daemon.start_standin("sim")
    with connect(daemon).lease_server("sim", exclusive=True) as sim:
        car = sim.spawn(COMMON_CAR, role_name="hero")
        sim.spawn(COMMON_CAR, role_name="<i>other</i>")
        sim.attach(
            carlad.sensor("sensor.camera.rgb", "front", carlad.pose(x=-7, z=3), **SMALL),
            carlad.sensor("sensor.lidar.ray_cast", "roof", carlad.pose(z=2.5), range=40),
            carlad.sensor("sensor.other.gnss", "gnss"),
            parent=car.id,
        )
        sim.step()
        visit(daemon, "servers/sim")
        on_map(page, ROAD)
        front, roof, gnss = (
            page.get_by_role("figure", name=it) for it in ("front", "roof", "gnss")
        )

        def step_until(condition):
            def step():
                bundle = sim.step({car.id: carlad.VehicleControl(throttle=0.5)})
                return condition() and bundle

            return until("the page shows it", step)

        expect(front).to_contain_text(re.compile("320.180"))
        expect(roof).to_contain_text("80 m across")
        before = content(front.locator("canvas"))
        last = step_until(lambda: content(front.locator("canvas")) != before)
        expect(front).to_contain_text(f"frame {last.number}")
        expect(page.locator(".facts")).to_contain_text(
            f"synchronous, 0.05 s a frame · frame {last.number}"
        )
        gnss.scroll_into_view_if_needed()
        expect(gnss).to_contain_text("° N")
        expect(page.get_by_role("region", name="Actors")).to_contain_text("<i>other</i>")

        page.get_by_role("button", name=re.compile(f"{COMMON_CAR} ?hero")).click()
        on_map(page, HERO, is_centred)
        assert page.url.endswith(f"follow={car.id}")
        screenshot("server")
        assert sim.step().number == last.number + 1

        page.mouse.move(300, 250)
        page.mouse.down()
        page.mouse.move(400, 290, steps=3)
        page.mouse.up()
        on_map(page, HERO, lambda it: abs(it["x"] - 100) < 5 and abs(it["y"] - 40) < 5)
        page.keyboard.press("ArrowRight")
        on_map(page, HERO, lambda it: abs(it["x"] - 40) < 5)
        page.keyboard.press("f")
        size = on_map(page, HERO, is_centred)["count"]
        page.mouse.wheel(0, -400)
        on_map(page, HERO, lambda it: is_centred(it) and it["count"] > 2 * size)

        front.get_by_role("button").click()
        expect(page.locator(".map > .picture")).to_be_visible()
        page.reload()
        expect(page.locator(".map > .picture")).to_be_visible()
    expect(page.get_by_text("No sensors")).to_be_visible()
    expect(page.locator(".map > .picture")).to_have_count(0)


def test_a_fast_world_is_shown_where_it_stops(page, visit, connect, daemon):
    daemon.start_standin("sim")
    with connect(daemon).lease_server("sim", exclusive=True) as sim:
        car = sim.spawn(COMMON_CAR, role_name="hero").id
        sim.attach(carlad.sensor("sensor.camera.rgb", "eye", image_size_x=16, image_size_y=9))
        first = sim.step()
        visit(daemon, "servers/sim")
        eye = page.get_by_role("figure", name="eye")
        expect(eye).to_contain_text(f"frame {first.number}")

        *_, last = sim.steps(300, {car: carlad.VehicleControl(throttle=0.3)}, actors=[car])
        expect(eye).to_contain_text(f"frame {last.number}")
        expect(page.locator(".facts")).to_contain_text(f"frame {last.number}")
        row = page.get_by_role("button", name=re.compile(f"{COMMON_CAR} ?hero"))
        listed_x, x = row.locator("span").nth(3), last.actors[0].pose.location.x
        until("the list has its place", lambda: abs(float(listed_x.inner_text()) - x) < 0.06)


def test_the_log_grows_and_is_searched(page, visit, daemon, screenshot):
    port = daemon.start_standin("sim")["endpoint"]["rpcPort"]
    visit(daemon, "servers/sim?tab=log")
    log = page.get_by_role("region", name="Log")
    for number in range(60):
        simulator.call(port, "standin_print", simulator.text(f"line {number} <b>bold</b>"))
    expect(log.get_by_text("line 59 <b>bold</b>")).to_be_in_viewport()
    page.keyboard.press("/")
    page.keyboard.type("LINE 1")
    expect(page.get_by_text(re.compile(r"^11 of \d+ lines"))).to_be_visible()
    simulator.call(port, "standin_print", simulator.text("line 100"))
    expect(log.get_by_text("line 100")).to_be_in_viewport()
    screenshot("server-log")
    log.get_by_text("line 17").get_by_role("button").click()
    expect(log.get_by_text("line 16 ")).to_be_in_viewport()
    page.get_by_role("button", name="Go to the end").click()
    expect(log.get_by_text("line 100")).to_be_in_viewport()

    daemon.cli("server", "delete", "sim")
    port = daemon.start_standin("sim")["endpoint"]["rpcPort"]
    simulator.call(port, "standin_print", simulator.text("another life"))
    expect(log).to_contain_text("another life")
    expect(log).not_to_contain_text("line 100")

    page.get_by_role("tab", name="Log").press("ArrowRight")
    expect(page.get_by_role("tabpanel")).to_contain_text(f"127.0.0.1:{port}")
    screenshot("server-details")


def test_a_crash_shows_its_cause_there_and_in_the_history(page, visit, daemon, screenshot):
    port = daemon.start_standin("sim")["endpoint"]["rpcPort"]
    visit(daemon, "servers/sim")
    on_map(page, ROAD)
    simulator.call(port, "standin_crash", simulator.text(OUT_OF_MEMORY), b"\xcc\x8b")
    failure = page.get_by_role("region", name="Failure")
    expect(failure).to_contain_text("Out of video memory")
    diagnosis = daemon.cli("server", "get", "sim")[0]["diagnosis"]
    for text in (diagnosis["summary"][1:], diagnosis["remedy"][1:], OUT_OF_MEMORY):
        expect(failure).to_contain_text(text)
    expect(page.get_by_role("region", name="Log")).to_contain_text(OUT_OF_MEMORY)
    screenshot("server-failed")

    page.get_by_role("button", name="Start sim").click()
    page.get_by_role("dialog").get_by_role("button", name="Start").click()
    on_map(page, ROAD)
    expect(page.locator(".facts")).to_contain_text("fps")

    page.get_by_role("link", name="History", exact=True).click()
    expect(failure).to_contain_text("Out of video memory")
    expect(page.get_by_role("region", name="Log")).to_contain_text(OUT_OF_MEMORY)
    daemon.cli("server", "stop", "sim")
    page.get_by_label("Only failures").uncheck()
    expect(page.locator(".entry")).to_have_count(2)
    screenshot("history")
    page.get_by_role("link", name="generation 2").click()
    page.reload()
    expect(page.get_by_role("heading", name="Server sim, generation 2")).to_be_visible()
    expect(failure).to_have_count(0)


def test_the_page_reconnects_to_a_daemon_and_to_a_console(page, visit, stack, screenshot):
    daemon = stack.enter_context(support.daemon())
    daemon.start_standin("sim")
    (daemon.folder / "secret").write_text("0123456789abcdef\r\n")
    console = visit(daemon, "servers/sim", "--secret-file", "secret")
    banner, facts = page.locator("#connection"), page.locator(".facts")

    def expect_live():
        expect(banner).to_be_empty()
        expect(facts).to_contain_text(FRAME)
        expect(facts).not_to_have_text(facts.inner_text())
        on_map(page, ROAD)

    expect_live()
    with daemon.process:
        daemon.process.kill()
    expect(banner).to_contain_text(f"No daemon answers at {daemon.address}")
    screenshot("disconnected")
    daemon.start(daemon.address)
    expect_live()

    again = ["--addr", daemon.address, "console", "--listen", console.listening]
    console.process.terminate()
    expect(banner).to_contain_text("The console does not answer")
    with serving(*again):
        expect(banner).to_contain_text("Open the one that 'carlad console' printed")
    with serving(*again, "--secret-file", daemon.folder / "secret"):
        expect_live()


def test_a_world_that_nobody_ticks_says_so(page, visit, daemon, standin):
    import carla

    world = carla.Client("127.0.0.1", standin.port).get_world()
    world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.1))
    car = world.get_blueprint_library().find(COMMON_CAR)
    car.set_attribute("role_name", "hero")
    world.spawn_actor(car, world.get_map().get_spawn_points()[0])
    daemon.cli("server", "attach", "theirs", f"127.0.0.1:{standin.port}")
    visit(daemon, "servers/theirs")
    expect(page.get_by_text("No frame has come yet")).to_be_visible()
    expect(page.get_by_role("region", name="Actors")).to_contain_text(COMMON_CAR)
    until("a frame is shown", lambda: world.tick() and FRAME.search(page.inner_text(".facts")))
    on_map(page, HERO)
    frame = world.tick()
    expect(page.locator(".facts")).to_contain_text(f"frame {frame} ")
    page.goto(page.url.replace("theirs", "nobodys"))
    expect(page.get_by_text("There is no server nobodys")).to_be_visible()


def test_the_demo_shows_a_moving_scene_and_leaves_nothing(page, tmp_path, screenshot):
    with serving("demo", "--console", cwd=tmp_path, TMPDIR=str(tmp_path)) as demo:
        page.goto(demo.address)
        on_map(page, HERO, is_centred)
        hero = page.get_by_role("button", name=re.compile("vehicle.* ?hero"))
        expect(hero).to_contain_text(re.compile(r"[3-9]\.\d m/s"))
        expect(page.get_by_role("figure", name="lidar")).to_contain_text(FRAME)
        expect(page.get_by_role("figure", name="camera")).to_contain_text(FRAME)
        screenshot("demo")

        page.get_by_role("link", name="Recordings").click()
        page.get_by_role("link", name="drive.log").click()
        page.get_by_role("button", name="Play on a server").click()
        expect(page.get_by_role("dialog")).to_contain_text("carlad demo")
        page.get_by_role("dialog").get_by_label("Speed").select_option("0.25")
        page.get_by_role("dialog").get_by_role("button", name="Play").click()
        expect(page.get_by_text("No sensors")).to_be_visible()
        page.get_by_role("button", name="Stop replay").click()
        expect(page.get_by_role("figure", name="camera")).to_contain_text(FRAME)

        demo.process.send_signal(signal.SIGINT)
        assert demo.process.wait() == 0
    assert list(tmp_path.iterdir()) == []
