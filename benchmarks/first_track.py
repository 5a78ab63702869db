"""Times the first `track` of a process, with the imports that it needs."""

import time

import jupyter_expman as expman

if __name__ == "__main__":
    began, began_cpu = time.monotonic(), time.process_time()
    with expman.track("first"):
        print(
            f"track started in {time.monotonic() - began:.3f} s ({time.process_time() - began_cpu:.3f} s of CPU)"
        )
