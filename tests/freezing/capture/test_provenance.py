"""The versions that are recorded with a frozen function."""

import sys
import types
import warnings

import pytest

from jupyter_expman.freezing.capture.provenance import versions


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install the library `tidal` as version 2.5, with this answer to a look at `__version__`."""
    (tmp_path / "tidal-2.5.dist-info").mkdir()
    (tmp_path / "tidal-2.5.dist-info" / "METADATA").write_text("Name: tidal\nVersion: 2.5\n")
    monkeypatch.syspath_prepend(tmp_path)

    def imported(answer):
        module = types.ModuleType("tidal")
        module.__getattr__ = answer
        monkeypatch.setitem(sys.modules, "tidal", module)

    return imported


def test_a_deprecated_version_is_recorded_without_a_warning(install):
    def deprecated(name):
        warnings.warn(f"{name} is deprecated", DeprecationWarning, stacklevel=2)
        return "2.4"

    install(deprecated)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert versions(["tidal.waves"])["tidal"] == "2.4"


@pytest.mark.parametrize("error", [AttributeError, ImportError])
def test_a_library_that_tells_no_version_has_the_installed_one(install, error):
    def silent(name):
        raise error(name)

    install(silent)
    assert versions(["tidal"])["tidal"] == "2.5"


def test_a_library_that_only_the_trials_import_has_its_version_and_stays_unimported(install):
    found = versions(["tidal", "never_installed"])
    assert found["tidal"] == "2.5"
    assert "never_installed" not in found
    assert "tidal" not in sys.modules
