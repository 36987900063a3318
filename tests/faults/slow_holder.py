"""A holder script that reports SIGINT, and exits only at the end of its input."""

import signal
import socket
import sys

signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))):
    print("connected", flush=True)
    sys.stdin.read()
