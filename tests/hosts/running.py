import functools
import inspect

import pytest

from ..support.hosts import site


def need_site():
    what, can_be_installed = site.lacking()
    if what:
        pytest.skip(
            f"Several hosts need {what}{'' if can_be_installed else ', which cannot be installed'}"
        )


def on_hosts(*caches, cache_s=30):
    """Run a test on the login host of a new site, once for each cache. Its first argument plants faults."""

    def decorate(test):
        @functools.wraps(test)
        def outside(cache, **arguments):
            need_site()
            site.run_on_site(f"{test.__module__}:{test.__name__}", cache, cache_s, **arguments)

        faults, *others = inspect.signature(test).parameters.values()
        outside.__signature__ = inspect.Signature([faults.replace(name="cache"), *others])
        return pytest.mark.parametrize("cache", caches)(outside)

    return decorate
