"""Stands for a function's notebook or main file, in a process that its trial starts with `spawn`.

Lightning runs it as the program, for each further device.
"""

import os
import sys
from pathlib import Path

from jupyter_expman.freezing.capture import pickling
from jupyter_expman.store.frozen_code import Code
from jupyter_expman.trial import seat
from jupyter_expman.worker.patches import children

if __name__ == "__mp_main__":
    code = Code(Path(os.environ[children.VARIABLE].partition("\n")[0]))
    globals().update(pickling.load(code.function_file, to_cpu=False)[1])
elif __name__ == "__main__" and (own := seat.seat()) and seat.launched():
    from jupyter_expman.worker import copies

    copies.run(own)
elif __name__ == "__main__":
    sys.exit("A trial of a function has no program that could be started again. Sweep a script.")
