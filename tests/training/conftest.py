"""Runs many small trainings at little cost.

The trials' functions have files of their own, or each attempt would import pytest.
"""

from contextlib import contextmanager

import pytest

import jupyter_expman as expman


@pytest.fixture(scope="module")
def run_cases(tmp_path_factory):
    """Run each named case as a trial of one run, which a module's tests then share."""

    @contextmanager
    def own_project():
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder := tmp_path_factory.mktemp("cases"))
            for name in ("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "XDG_STATE_HOME", "DASK_CONFIG"):
                patch.setenv(name, str(folder / name))
            for name in ("SLURM_JOB_ID", "PBS_JOBID"):
                patch.delenv(name, raising=False)
            patch.setenv("CUDA_VISIBLE_DEVICES", "")
            yield

    def run_cases(function, cases, **options):
        with own_project():
            run = expman.run(function, {"case": list(cases), "seed": 7}, cores=1, **options)
        return dict(zip(cases, run.trials, strict=True))

    return run_cases
