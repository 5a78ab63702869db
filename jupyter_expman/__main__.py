"""`python -m jupyter_expman` is the `expman` command."""

from .commands.main import main

main()
