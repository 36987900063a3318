"""What the console costs a job, and how smoothly it draws, in Debian's Chromium."""

import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import psutil
from harness import READY_MADE_FRAMES, Daemon, daemon, row
from loop import FULL_HD, read
from playwright.sync_api import Page, expect

import carlad
from browser import VIEWPORT, Console, chromium, serving
from support import COMMON_CAR, TIMEOUT

PAGE_CALLS = Path(__file__).with_name("page_calls.py")
ROUNDS = 30
SECONDS = 0.6
STALL_SECONDS = 15
# The page paints a world that runs faster than five times real time every 0.25 s.
FAST, FAST_INTERVAL = 5, 0.25
# The usual step, which makes this loop's world fast, and one that does not.
DELTA, SHORT_DELTA = 0.05, 0.005
# The milliseconds between the browser's frames, while the map pans or the list scrolls.
FRAME_TIMES = """async ([seconds, pans]) => {
  const [times, map] = [[], document.querySelector(".map > canvas")];
  while (times.length === 0 || times.at(-1) - times[0] < seconds * 1000) {
    times.push(await new Promise(requestAnimationFrame));
    const key = times.length % 20 < 10 ? "ArrowLeft" : "ArrowRight";
    if (pans) map.dispatchEvent(new KeyboardEvent("keydown", { key }));
    else document.querySelector(".page").scrollTop = (times.length * 10) % 1500;
  }
  return times.slice(1).map((time, index) => time - times[index]);
}"""
COUNT_PICTURES = """
  const decode = createImageBitmap;
  window.pictures = 0;
  window.createImageBitmap = (file) => (window.pictures++, decode(file));
"""

expect.set_options(timeout=5 * TIMEOUT * 1000)


def browser_processes() -> list[psutil.Process]:
    return [it for it in psutil.Process().children(recursive=True) if "chrom" in it.name()]


@contextmanager
def stalled_browser() -> Iterator[None]:
    processes = browser_processes()
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            process.send_signal(signal.SIGCONT)


@contextmanager
def job(served: Daemon) -> Iterator[carlad.Lease]:
    with carlad.Client(served.address) as client, client.lease_server("sim", exclusive=True) as sim:
        yield sim


def loop_rate(sim: carlad.Lease, car: int, seconds: float = SECONDS, delta: float = DELTA) -> float:
    """The closed loop of loop.py, in a circle so that the map has something to draw."""
    began, steps = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        bundle = sim.step({car: carlad.VehicleControl(throttle=0.1, steer=0.2)}, delta=delta)
        for frame in bundle.frames.values():
            read(frame.array)
        steps += 1
    return steps / (time.perf_counter() - began)


def ratio_row(work: str, goal: float | None, ratios: list[float], note: str) -> None:
    """A goal of 1 is met if it lies within the quartiles, as no two rounds are quite alike."""
    low, median, high = statistics.quantiles(ratios)
    wanted = {None: "none", 1: "1x within the quartiles"}.get(goal) or f"at least {goal:g}x"
    measured = f"{median:.2f}x, quartiles {low:.2f} to {high:.2f}{note}"
    row(work, wanted, measured, goal and (high if goal == 1 else median) >= goal)


def camera_view(served: Daemon, console: Console, page: Page, delta: float = DELTA) -> None:
    page.add_init_script(COUNT_PICTURES)
    with job(served) as sim:
        car = sim.spawn(COMMON_CAR, role_name="hero").id
        sim.attach(carlad.sensor("sensor.camera.rgb", "eye", **FULL_HD.size), parent=car)
        ratios: dict[str, list[float]] = {"apart": [], "beside": [], "stalled": []}
        shown: dict[str, list[float]] = {"apart": [], "beside": []}

        def measure(seconds: float = SECONDS) -> float:
            return loop_rate(sim, car, seconds, delta)

        def show(view: str) -> None:
            page.goto(f"{console.address}#/{view}")
            measure()

        def apart() -> float:
            wait = FAST_INTERVAL if alone[-1] * delta > FAST else 0
            sensor = f"{sim.name}/sensors/eye"
            command = [sys.executable, PAGE_CALLS, console.address, sensor, str(wait)]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as viewer:
                assert viewer.stdout is not None
                assert viewer.stdout.readline()
                rate = measure()
                viewer.terminate()
                shown["apart"].append(len(viewer.stdout.readlines()) / SECONDS)
            return rate

        def beside() -> float:
            show("servers/sim")
            before, rate = page.evaluate("pictures"), measure()
            shown["beside"].append((page.evaluate("pictures") - before) / SECONDS)
            return rate

        show("nothing")
        alone = [measure()]
        # The machine's speed drifts, so a round is compared with the loop just before and after.
        for _ in range(ROUNDS):
            rates = {"apart": apart(), "beside": beside()}
            with stalled_browser():
                rates["stalled"] = measure()
            show("nothing")
            alone.append(measure())
            for where, rate in rates.items():
                ratios[where].append(rate / statistics.mean(alone[-2:]))

        usual = statistics.median(alone)
        work = f"A 1080p loop of {usual:.0f} steps a second, {usual * delta:.1f}x real time"
        for where, title in (
            ("apart", "an open view's calls, as from another machine"),
            ("beside", "an open view in a browser on the same cores"),
        ):
            note = f", showing {statistics.mean(shown[where]):.1f} pictures a second"
            ratio_row(f"{work}, with {title}", 0.9, ratios[where], note)
        ratio_row(f"{work}, with a stalled browser", 1, ratios["stalled"], "")

        memory = []
        with stalled_browser():
            for _ in range(3):
                measure(STALL_SECONDS)
                pids = (served.pid, console.process.pid)
                memory.append(sum(psutil.Process(pid).memory_info().rss for pid in pids) / 1e6)
        measured = f"{', '.join(f'{it:.0f}' for it in memory)} MB, each {STALL_SECONDS} s"
        row(
            "The daemon's and the console's memory meanwhile",
            "flat",
            measured,
            memory[2] < 1.02 * memory[0],
        )


def small_steps(served: Daemon, console: Console, page: Page) -> None:
    """The case in which the world's stream costs most: thousands of steps a second."""
    with job(served) as sim:
        car, ratios = sim.spawn(COMMON_CAR, role_name="hero").id, []
        for _ in range(ROUNDS):
            page.goto(f"{console.address}#/nothing")
            alone = loop_rate(sim, car)
            page.goto(f"{console.address}#/servers/sim")
            expect(page.locator(".facts")).to_contain_text("frame ")
            ratios.append(loop_rate(sim, car) / alone)
    ratio_row(
        "A loop without sensors, with a view in a browser on the same cores", None, ratios, ""
    )


def smoothness(work: str, page: Page, pans: bool) -> None:
    times = sorted(page.evaluate(FRAME_TIMES, [8, pans]))
    rate, slow = 1000 / statistics.mean(times), times[int(0.99 * len(times))]
    measured = f"{rate:.0f} frames a second, 99% within {slow:.0f} ms"
    row(work, "30 a second, 99% within 100 ms", measured, rate >= 30 and slow <= 100)


def crowded_map(served: Daemon, console: Console, page: Page) -> None:
    maps = os.getenv("CARLAD_REAL_MAPS")
    served.cli("server", "delete", "sim")
    served.start_standin(
        "sim", "--standin-switch=fps=20", *(["--standin-maps", maps] if maps else [])
    )
    with job(served) as sim:
        for index in range(1000):
            car = sim.spawn(COMMON_CAR, carlad.pose(x=index % 40 * 9 - 180, y=index // 40 * 9 - 80))
            sim.control(car, carlad.VehicleControl(throttle=0.2, steer=1))
        page.goto(f"{console.address}#/servers/sim")
        expect(page.get_by_text("1,000 vehicles")).to_be_visible()
        town = sim.world().map if maps else "the stand-in's town"
        smoothness(f"Panning over 1,000 moving cars in {town}", page, pans=True)
    served.cli("server", "delete", "sim")


def large_fleet(served: Daemon, console: Console, page: Page) -> None:
    for index in range(64):
        served.start_standin(f"sim-{index}", "--standin-switch=fps=20")
    page.goto(f"{console.address}#/")
    expect(page.get_by_role("cell", name="fps")).to_have_count(64)
    process = psutil.Process(served.pid)
    process.cpu_percent()
    smoothness("Scrolling a fleet of 64 running servers", page, pans=False)
    share = process.cpu_percent() / 100
    row(
        "The daemon's CPU meanwhile, at 20 frames a second each",
        "none",
        f"{share:.0%} of a core",
        None,
    )


def main() -> None:
    maps = os.getenv("CARLAD_REAL_MAPS")
    config = (f'standin_maps = ["{maps}"]' if maps else "") + READY_MADE_FRAMES
    with ExitStack() as stack:
        served, browser = stack.enter_context(daemon(config)), stack.enter_context(chromium())
        console = stack.enter_context(serving("--addr", served.address, "console"))
        served.start_standin("sim")
        short_steps = partial(camera_view, delta=SHORT_DELTA)
        for measure in (camera_view, short_steps, small_steps, crowded_map, large_fleet):
            page = browser.new_page(viewport=VIEWPORT)
            measure(served, console, page)
            page.close()


if __name__ == "__main__":
    main()
