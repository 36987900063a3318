"""A real Zenoh router on the given address."""

import json
import signal
import sys

import zenoh

settings = {
    "mode": "router",
    "listen": {"endpoints": [f"tcp/{sys.argv[1]}"]},
    "scouting": {"multicast": {"enabled": False}},
}
with zenoh.open(zenoh.Config.from_json5(json.dumps(settings))):
    signal.pause()
