"""Waiting for conditions, never for fixed times."""

import os
import time

# In seconds. Only a failing test waits this long.
TIMEOUT = int(os.environ.get("STACKD_TEST_TIMEOUT", 120))


def wait_for(condition, what):
    """Polls `condition` until it returns something true, and returns that."""
    deadline = time.monotonic() + TIMEOUT
    pause = 0.005
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {TIMEOUT} s for {what}")
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
    return result
