from types import SimpleNamespace

import jupyter_expman as expman
from jupyter_expman.notebook import widget

from ..support import inside


def test_a_front_end_that_loads_late_still_gets_the_view_while_the_kernel_is_busy(monkeypatch):
    """VS Code can take many seconds to load a widget, and misses what was sent before."""
    with expman.track("fit"):
        pass
    now, sent_at = 0, []
    monkeypatch.setattr(widget, "time", SimpleNamespace(monotonic=lambda: now))
    monkeypatch.setattr(
        widget.RunWidget, "send", lambda _, message: "code" in message and sent_at.append(now)
    )
    live = widget.RunWidget([inside.stored(expman.get("fit"))], live=True)
    for now in range(200):
        if now == 100:
            live._on_request(live, {"hello": "with extension"}, [])
        live.push({})
    assert sent_at == [4, 9, 19, 39, 79]
