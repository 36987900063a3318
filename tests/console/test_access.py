"""Who may use a console, and what the browser gets to see."""

import http.client
import socket
import subprocess
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import support
from browser import serving
from support import CARLAD

TOKEN, VIEWER_TOKEN = "the-daemons-own-token", "only-for-looking"
# Makes one call on a socket of its own, and gives the end of that call.
CALL = """([address, method, request]) => new Promise((resolve) => {
  const socket = new WebSocket(address.replace("http", "ws") + "socket");
  socket.onopen = () => socket.send(JSON.stringify({ call: { id: 1, method, request } }));
  socket.onmessage = ({ data }) => resolve(JSON.parse(data));
  socket.onerror = () => resolve("refused");
})"""


def status(console, path, method="GET", **headers):
    with closing(http.client.HTTPConnection(console.listening)) as connection:
        connection.request(method, path, headers=headers)
        return connection.getresponse().status


@pytest.fixture
def guarded(stack, monkeypatch):
    """A daemon with both tokens, and the server `sim`."""
    monkeypatch.setenv("CARLAD_TOKEN", TOKEN)
    monkeypatch.setenv("CARLAD_VIEWER_TOKEN", VIEWER_TOKEN)
    daemon = stack.enter_context(support.daemon())
    daemon.start_standin("sim")
    return daemon


def test_only_its_own_page_with_the_secret_gets_in(page, visit, daemon, stack):
    console = visit(daemon)
    secret = urlsplit(console.address).path
    assert status(console, secret) == status(console, secret, Host="localhost:9") == 200
    assert status(console, secret.rstrip("/")) == 307
    assert status(console, f"{secret}../Cargo.toml") == 404
    assert status(console, "/") == status(console, "/main.js") == 403
    assert status(console, secret, Host="rebound.example") == 403
    assert status(console, f"{secret}upload?x", "POST", Origin="http://localhost:1") == 403

    assert "message" in page.evaluate(CALL, [console.address, "ListRecordings", {}])
    for method in ("AttachServer", "AcquireLease", "DownloadRecording"):
        reply = page.evaluate(CALL, [console.address, method, {}])
        assert "has no call" in reply["failure"]["message"]
    # A page of another port, which has no policy that would hold it back, and knows the secret.
    other = stack.enter_context(page.context.browser.new_context(bypass_csp=True)).new_page()
    other.goto(stack.enter_context(serving("--addr", daemon.address, "console")).address)
    assert other.evaluate(CALL, [console.address, "ListRecordings", {}]) == "refused"


def test_the_daemons_token_stays_in_the_console(page, visit, guarded):
    responses, frames = [], []
    page.on("response", lambda response: responses.append(response))
    page.on("websocket", lambda it: it.on("framereceived", lambda text: frames.append(text)))
    console = visit(guarded, "servers/sim?tab=log")
    expect(page.locator(".facts")).to_contain_text("fps")
    assert all(response.url.startswith(console.address) for response in responses)
    seen = "".join(frames + [f"{it.text()}{it.all_headers()}" for it in responses])
    assert "servers/sim" in seen
    assert TOKEN not in seen


def test_a_viewers_console_changes_nothing(page, visit, guarded, screenshot):
    console = visit(guarded, "servers/sim", CARLAD_TOKEN=VIEWER_TOKEN)
    expect(page.get_by_text("View only")).to_be_visible()
    expect(page.locator(".facts")).to_contain_text("fps")
    expect(page.get_by_role("button", name="Stop sim")).to_be_disabled()
    reply = page.evaluate(CALL, [console.address, "StopServer", {"name": "sim"}])
    assert reply["failure"]["reason"] == "NOT_ALLOWED"

    visit(guarded, CARLAD_TOKEN="wrong")
    expect(page.locator("#connection")).to_contain_text("with the right CARLAD_TOKEN")
    screenshot("refused")


def test_it_works_through_one_forwarded_port(page, visit, daemon, stack):
    daemon.start_standin("sim")
    console = visit(daemon)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    relay = [
        "socat",
        "-d",
        "-d",
        f"TCP-LISTEN:{port},bind=127.0.0.1,fork",
        f"TCP:{console.listening}",
    ]
    tunnel = stack.enter_context(subprocess.Popen(relay, stderr=subprocess.PIPE))
    stack.callback(tunnel.terminate)
    assert b"listening" in tunnel.stderr.readline()
    page.goto(console.address.replace(console.listening, f"localhost:{port}") + "#/servers/sim")
    expect(page.locator(".facts")).to_contain_text("fps")


def test_off_loopback_it_follows_the_daemons_rules(page, daemon):
    everywhere = ["--addr", daemon.address, "console", "--listen", "0.0.0.0:0"]
    refused = subprocess.run([CARLAD, *everywhere], capture_output=True, text=True)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "--insecure" in refused.stderr
    with serving(*everywhere, "--insecure", "--host", "localhost") as console:
        page.goto(console.address)
        expect(page.get_by_text("No server runs yet")).to_be_visible()

    cert, key, secret = (daemon.folder / name for name in ("cert.pem", "key.pem", "secret"))
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    )
    subprocess.run([*make.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    secret.write_text("0123456789abcdef")
    tls = [*everywhere, "--host", "localhost", "--tls-cert", cert, "--tls-key", key]
    with serving(*tls, "--secret-file", secret) as console:
        assert console.address.startswith("https://localhost:")
        page.goto(console.address)
        expect(page.get_by_text("No server runs yet")).to_be_visible()
    with (
        serving(*tls, "--tls-client-ca", cert) as console,
        pytest.raises(Exception, match="net::ERR"),
    ):
        page.goto(console.address)
