"""A command whose descendants are hard to end. They ignore SIGTERM, and some leave their parents,
their session and their environment behind."""

import os
import signal
import sys
import time

LIFETIME_SECONDS = 600


def hop() -> None:
    """Takes a new pid again and again."""
    for _ in range(20 * LIFETIME_SECONDS):
        time.sleep(0.05)
        if os.fork():
            break


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if sys.argv[1:] == []:
        print(os.environ["CARLAD_SERVER"], flush=True)
        for habit in ("stay", "setsid", "daemon", "bare", "hop"):
            time.sleep(0.01)
            if os.fork():
                continue
            if habit != "stay":
                os.setsid()
            if habit == "bare":
                os.execve(sys.executable, [sys.executable, __file__, "sleep"], {})
            if habit == "hop":
                hop()
            elif habit != "daemon" or not os.fork():
                break
            os._exit(0)
    time.sleep(LIFETIME_SECONDS)


if __name__ == "__main__":
    main()
