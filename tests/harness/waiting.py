import time


def wait_for(condition, what=None, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"still waiting after {seconds}s for {what or condition}")
        time.sleep(0.05)
    return value
