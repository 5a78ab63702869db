"""Keeps down what it costs that one process has imported every library that any test uses."""

import gc
import sys

import pytest

from jupyter_expman.freezing.capture.state import changes

_collected = set()  # the installed packages that the test modules have brought in


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()
        for name, module in list(sys.modules.items()):
            if "." not in name and "-packages/" in str(vars(module).get("__file__")):
                _collected.add(name)


@pytest.fixture(scope="session", autouse=True)
def _few_libraries():
    """Each submission searches all libraries for the user's patches, which here takes longer than its run."""

    def is_library(module, real=changes._is_library):
        return real(module) and vars(module)["__name__"].partition(".")[0] not in _collected

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(changes, "_is_library", is_library)
        yield


@pytest.fixture
def all_libraries(monkeypatch):
    """For a test that patches an installed library in this process, and not in a kernel."""
    monkeypatch.setattr(sys.modules[__name__], "_collected", set())
