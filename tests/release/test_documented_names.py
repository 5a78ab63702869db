"""The names that the released manuals show. Add to these lists, and take nothing out."""

import pkgutil

import pytest

import jupyter_expman as expman
from jupyter_expman.commands.main import expman as command_line
from jupyter_expman.options.declarations import RunOptions
from jupyter_expman.views.protocol.routes import ROUTES

PYTHON = {
    "": """run get runs compare jobs fixed uniform loguniform randint script command current_trial
        track Training Trial ExpmanError lightning:ExpmanLogger transformers:ExpmanCallback""",
    "Run": """status reason job_ids source note trials best refresh wait refreshed_at refresh_error
        table curves plot summary pareto extend evaluate rank report stop cancel resume scale usage
        download cleanup delete""",
    "TrialResult": """status reason params metrics warnings error logs attempts note history output
        model files download stop cancel restart discard""",
    "Trial": """log info progress should_stop stop_reason dir save figure checkpoint restore
        checkpoint_dir number params seed device rank world_size suggest_float report watch stage data""",
}
OPTIONS = """maximize minimize cluster pool mode cores memory gpus walltime queue account per_job env
    experiment note output_path seed include strategy max_trials max_time prune where parse capture
    notify setup debug again dry_run retries trial_timeout"""
COMMANDS = """run track list show compare refresh wait extend evaluate rank pareto note stop cancel
    restart discard resume scale usage download cleanup delete export report tensorboard import attach
    jobs clusters check"""
REST = """runs run curves trial details form csv usage diff report code file refresh follow jobs note
    annotate rank download cleanup delete again extend scale stop cancel restart discard resume
    tensorboard board clusters profile rename remove check uncheck checking"""


@pytest.mark.parametrize("owner", PYTHON)
def test_the_python_names_are_there(owner):
    if owner:
        holder = expman.current_trial() if owner == "Trial" else getattr(expman, owner)
        assert {*PYTHON[owner].split()} - {*dir(holder)} == set()
    else:
        for name in PYTHON[owner].split():
            assert pkgutil.resolve_name(f"jupyter_expman{'.' if ':' in name else ':'}{name}")


def test_the_options_commands_and_routes_are_there():
    assert {*OPTIONS.split()} - RunOptions.model_fields.keys() == set()
    assert {*COMMANDS.split()} - command_line.commands.keys() == set()
    assert {*REST.split()} - ROUTES.keys() == set()
