import re
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

import support
from carlad.v1.lease_pb2 import AcquireLeaseRequest, ReleaseLeaseRequest

POOL = '[[pools]]\nname = "training"\nstandin = true\nsize = 2'
MARKUP = "<img src=x onerror=alert(1)> \u202eAda"


def row(page, name):
    return page.get_by_role("row").filter(has=page.get_by_role("link", name=name, exact=True))


def confirm(page, label):
    page.get_by_role("dialog").get_by_role("button", name=label, exact=True).click()


def test_servers_are_started_restarted_and_stopped(page, visit, connect, daemon, screenshot):
    visit(daemon)
    expect(page.get_by_text("No server runs yet")).to_be_visible()
    screenshot("fleet-empty")

    page.get_by_role("button", name="Start a server").click()
    page.get_by_label("Name").fill("no good")
    page.get_by_label("Simulator").select_option("standin")
    page.get_by_label("Map").fill("Town02")
    confirm(page, "Start")
    expect(page.get_by_role("alert")).to_contain_text('"no good" is no server name')
    screenshot("fleet-start")
    page.get_by_label("Name").fill("sim")
    page.keyboard.press("Enter")
    expect(row(page, "sim")).to_contain_text(re.compile(r"Ready.*Town02.*MiB.*\d+ fps"))

    page.get_by_role("button", name="Restart sim").click()
    expect(page.get_by_role("dialog")).to_contain_text("Nobody holds a lease")
    request = AcquireLeaseRequest(server="sim", holder=MARKUP, exclusive=True, ttl_seconds=600)
    connect(daemon).api.leases.AcquireLease(request)
    as_text = MARKUP.replace("\u202e", "\ufffd")
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_contain_text(as_text)
    expect(row(page, "sim")).to_contain_text(as_text)
    screenshot("fleet-confirm")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert daemon.cli("server", "get", "sim")[0]["generation"] == "1"

    page.get_by_role("button", name="Restart sim").click()
    confirm(page, "Restart")
    expect(row(page, "sim")).not_to_contain_text("Ada")
    support.until("it is anew", lambda: daemon.cli("server", "get", "sim")[0]["generation"] == "2")
    for action, state in [("Stop", "Stopped"), ("Start", "Ready"), ("Stop", "Stopped")]:
        page.get_by_role("button", name=f"{action} sim").click()
        confirm(page, action)
        expect(row(page, "sim")).to_contain_text(state)
    page.get_by_role("button", name="Delete sim").click()
    confirm(page, "Delete")
    expect(page.get_by_text("No server runs yet")).to_be_visible()


def test_a_confirmation_covers_only_the_generation_that_it_showed(page, visit, daemon):
    daemon.start_standin("sim")
    visit(daemon)
    page.get_by_role("button", name="Stop sim").click()
    daemon.cli("server", "restart", "sim")
    confirm(page, "Stop")
    expect(page.get_by_role("alert")).to_contain_text("eneration")
    page.keyboard.press("Escape")

    daemon.cli("server", "delete", "sim")
    daemon.start_standin("sim", "--map", "Town01")
    expect(row(page, "sim")).to_contain_text("Town01")
    page.get_by_role("button", name="Stop sim").click()
    daemon.cli("server", "delete", "sim")
    daemon.start_standin("sim", "--map", "Town02")
    expect(row(page, "sim")).to_contain_text("Town02")
    confirm(page, "Stop")
    expect(page.get_by_role("alert")).to_contain_text("new generation")
    assert daemon.cli("server", "get", "sim")[0]["state"] == "READY"


def test_pools_show_their_holders_and_waiters(page, visit, connect, stack, screenshot):
    daemon = stack.enter_context(support.daemon(POOL))
    daemon.start_standin("dev", "--map", "Town03", "--gpu", "1")
    broken = ["server", "start", "broken", "--standin-switch", "crash-after=0", "--no-wait"]
    daemon.cli(*broken)
    daemon.cli("server", "start", "with-ros", "--standin", "--ros2", "--no-wait")
    visit(daemon)
    leases = connect(daemon).api.leases

    def lease(number):
        request = AcquireLeaseRequest(pool="training", holder=f"worker {number}", ttl_seconds=600)
        return leases.AcquireLease(request, timeout=support.TIMEOUT)

    held = [lease(1), lease(2)]
    pool = page.get_by_role("region", name="Pool training")
    with ThreadPoolExecutor() as threads:
        threads.submit(lease, 3)
        expect(pool).to_contain_text("0 free2 leased1 waiting")
        expect(row(page, "broken")).to_contain_text("Failed · Crash at boot")
        expect(row(page, "with-ros")).to_contain_text(
            re.compile("Degraded.*(Disabled|Cannot verify)")
        )
        expect(row(page, "dev").get_by_role("cell").nth(4)).to_have_text("1")
        expect(page.get_by_role("button", name="Stop training-0")).to_be_disabled()
        screenshot("fleet")
        leases.ReleaseLease(ReleaseLeaseRequest(name=held[0].name))
    expect(pool).to_contain_text("0 waiting")

    page.keyboard.press("/")
    page.keyboard.type("worker 3")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(1)


def test_the_keyboard_reaches_each_view(page, visit, daemon, screenshot):
    for name in ("first", "second"):
        daemon.start_standin(name)
    visit(daemon)
    expect(row(page, "second")).to_be_visible()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_title("second · Fleet · carlad")
    for key, title in [("2", "Recordings"), ("3", "History"), ("4", "Batches"), ("1", "Fleet")]:
        page.keyboard.press(key)
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
    page.go_back()
    expect(page.get_by_text("No batch is in sight")).to_be_visible()
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_be_visible()
    screenshot("keys")
    page.keyboard.press("Escape")
    page.keyboard.press("t")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
