"""`pytest --quick` runs the tests that start no job, kernel, server, browser or other program.

No test is marked for that. One is skipped as it tries, and pytest's cache remembers which did.
"""

import subprocess
import sys

import pytest

from jupyter_expman.manager.launch import launch

_KEY = "expman/not-quick"
_REASON = "it starts a job or a program"


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only tests that start no program")


def pytest_configure(config):
    if hasattr(config, "cache"):
        config.pluginmanager.register(_Sorter(config))


class _Sorter:
    def __init__(self, config):
        self._config, self._item = config, None
        self._slow = set(config.cache.get(_KEY, []))

    def _starts(self):
        self._item.user_properties.append((_KEY, True))
        if self._config.option.quick:
            pytest.skip(_REASON)

    def pytest_collection_modifyitems(self, config, items):
        if config.option.quick:
            config.hook.pytest_deselected(items=[i for i in items if i.nodeid in self._slow])
            items[:] = [item for item in items if item.nodeid not in self._slow]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        def start(*arguments, real=launch.start):
            self._starts()
            return real(*arguments)

        def popen(*arguments, real=subprocess.Popen.__init__, **options):
            frame = sys._getframe(1)
            while frame.f_globals["__name__"] == "subprocess":
                frame = frame.f_back
            # The package itself asks git, and has its job scripts written.
            if not frame.f_globals["__name__"].startswith("jupyter_expman."):
                self._starts()
            real(*arguments, **options)

        self._item = item
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(launch, "start", start)
            patch.setattr(subprocess.Popen, "__init__", popen)
            try:
                return (yield)
            finally:
                self._item = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        try:
            return (yield)
        finally:  # it may have tried in a thread, where a skip ends only that thread
            if self._config.option.quick and (_KEY, True) in item.user_properties:
                pytest.skip(_REASON)

    def pytest_runtest_logreport(self, report):
        if (_KEY, True) in map(tuple, report.user_properties) or _REASON in report.longreprtext:
            self._slow.add(report.nodeid)
        elif report.when == "call":
            self._slow.discard(report.nodeid)

    def pytest_sessionfinish(self):
        if not hasattr(self._config, "workerinput"):
            self._config.cache.set(_KEY, sorted(self._slow))
