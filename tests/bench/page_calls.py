"""The calls of the console's view of `sim`, without a browser: page_calls.py ADDRESS SENSOR WAIT

It stands for a browser on another machine, and prints a line for each picture. WAIT is the seconds
that the page waits before it asks for the next.
"""

import json
import sys
from threading import Timer

from websockets.sync.client import connect

address, sensor, wait = sys.argv[1:]
origin = "/".join(address.split("/")[:3])
with connect(f"ws{address.removeprefix('http')}socket", origin=origin, proxy=None) as socket:

    def call(number: int, method: str, **request: object) -> None:
        socket.send(json.dumps({"call": {"id": number, "method": method, "request": request}}))

    call(1, "WatchFleet")
    call(2, "WatchWorld", server="sim")
    call(last := 3, "GetPreview", name=sensor)
    for reply in map(json.loads, socket):
        assert "failure" not in reply, reply
        if message := reply.get("message"):
            socket.send(json.dumps({"ack": reply["id"]}))
            if reply["id"] == last:
                print(len(message["jpeg"]), flush=True)
                request = {"name": sensor, "knownFrame": message["frame"]["number"]}
                Timer(float(wait), call, (last := last + 1, "GetPreview"), request).start()
