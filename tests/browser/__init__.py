import sys
from pathlib import Path

# A run freezes a package whole. As part of `tests`, the training would load torch in every trial.
sys.path.append(str(Path(__file__).with_name("unpackaged")))
