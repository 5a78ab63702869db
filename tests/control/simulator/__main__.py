import sys

from .run import play

play(int(sys.argv[1]), verbose=True)
