"""The type of everything that is sent to the view.

`python -m scripts.typescript_types` writes the view's TypeScript types from these. Their modules do
not postpone annotations, as that would hide `NotRequired` from `__required_keys__`.
"""

# ruff: noqa: F403
from .actions import *
from .clusters import *
from .curves import *
from .reports import *
from .runs import *
from .trials import *
from .values import *
