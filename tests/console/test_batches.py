import subprocess

from playwright.sync_api import expect

from support import CARLAD

BATCH = """
command = ["sh", "item.sh", "{route}"]
retries = 0

[matrix]
route = [1, 2, 3, 4, 5, 6, 7]
"""
ITEM = """
echo "route $1 <b>begins</b>"
case $1 in
  2 | 3) echo "Traceback: no such route" >&2; exit 3 ;;
  4) kill -SEGV $$ ;;
  6) read -r _ <gate ;;
esac
"""


def test_a_running_batch_shows_its_progress_and_failures(page, visit, daemon, screenshot):
    folder = daemon.folder
    (folder / "batch.toml").write_text(BATCH)
    (folder / "item.sh").write_text(ITEM)
    subprocess.run(["mkfifo", folder / "gate"], check=True)
    visit(daemon, "batches")
    expect(page.get_by_text("No batch is in sight")).to_be_visible()

    command = [
        CARLAD,
        "batch",
        "run",
        "batch.toml",
        "--out",
        "night #1",
        "--standin",
        "--parallel",
        "1",
    ]
    with subprocess.Popen(command, cwd=folder) as batch:
        try:
            expect(page.locator(".legend")).to_contain_text("2 done3 failed1 running1 waiting")
            screenshot("batches")
            page.get_by_role("link", name="night #1").click()
            groups = page.locator(".group")
            expect(groups).to_have_count(4)
            expect(groups.first.get_by_role("button")).to_have_count(2)
            log = page.get_by_role("region", name="Log")
            expect(log).to_contain_text("route 2 <b>begins</b>")
            expect(log).to_contain_text("Traceback: no such route")
            screenshot("batch")
            page.get_by_label("Whose log").select_option("simulator")
            expect(log).to_contain_text("stand-in")

            groups.filter(has_text="Running").get_by_role("button").click()
            page.reload()
            expect(log).to_contain_text("route 6")
            (folder / "gate").write_text("go\n")
            expect(page.locator(".legend")).to_contain_text("4 done3 failed0 running")
        finally:
            batch.terminate()

    page.goto(page.url.split("#")[0] + "#/batches/%2Fetc")
    expect(page.get_by_text("There is no batch in /etc")).to_be_visible()
