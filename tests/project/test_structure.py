"""What docs/architecture.md says of the tree, beyond the layers that import-linter checks."""

import ast
import graphlib
import json
import re
from pathlib import Path

import grimp

import jupyter_expman
from jupyter_expman.clusters.schedulers import SCHEDULERS

ROOT = Path(jupyter_expman.__file__).parent


def files_with(matches):
    return {
        path.relative_to(ROOT).as_posix()
        for path in ROOT.rglob("*.py")
        if any(map(matches, ast.walk(ast.parse(path.read_text("utf-8")))))
    }


def calls(name):
    return lambda node: isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == name


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("jupyter_expman", cache_dir=None)
    # The package itself names the public API, and holds the version.
    modules = graph.modules - {"jupyter_expman"}
    imports = {module: graph.find_modules_directly_imported_by(module) for module in modules}
    order = list(
        graphlib.TopologicalSorter(imports).static_order()
    )  # or it raises, with the circle
    assert order.index("jupyter_expman.metrics.reader") < order.index("jupyter_expman.api.run")


def test_no_files_of_the_front_end_import_each_other_in_a_circle():
    source = ROOT.parent / "labextension" / "src"
    imports = {
        path.with_suffix(""): {
            (path.parent / name).resolve()
            for name in re.findall(r"from '(\.[^']+)'", path.read_text())
        }
        for path in source.resolve().rglob("*.ts*")
    }
    order = [path.name for path in graphlib.TopologicalSorter(imports).static_order()]
    assert order.index("Hover") < order.index("Chart")


def test_only_the_kinds_of_run_know_which_kind_a_run_is():
    def asks(node):
        return isinstance(node, ast.Attribute) and node.attr in (
            "is_tracked",
            "is_attached",
            "evaluates",
        )

    assert files_with(asks) == {"manager/kinds.py", "store/run_folder.py", "store/evaluations.py"}


def test_the_package_the_extension_and_the_changelog_have_one_version():
    extension = json.loads((ROOT.parent / "package.json").read_text())["version"]
    newest = re.search(r"^## (.*)", (ROOT.parent / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)
    assert jupyter_expman.__version__ == extension == newest[1]


def test_all_the_ways_that_a_run_can_end_are_in_one_file():
    assert files_with(calls("RunEnded")) == {"control/run_endings.py"}


def test_the_control_plane_has_no_clock_disk_process_or_random_call():
    pure = {"__future__", "collections", "dataclasses", "enum", "functools", "typing"}
    pure |= {"contextlib", "heapq", "itertools", "math", "statistics"}
    graph = grimp.build_graph("jupyter_expman", include_external_packages=True, cache_dir=None)
    modules = graph.find_children("jupyter_expman.control")
    imported = {name for m in modules for name in graph.find_modules_directly_imported_by(m)}
    assert {name for name in imported if not name.startswith("jupyter_expman")} <= pure
    impure = ("background", "log", "shared_disk", "model.clock", "link.sockets", "store.logs")
    assert not imported & {f"jupyter_expman.{name}" for name in impure}
    for call in ("open", "JobFolder", "look_up", "submit", "cancel", "jobs", "past", "site"):
        assert not any(path.startswith("control/") for path in files_with(calls(call))), call


def test_only_a_schedulers_module_has_its_name_its_variables_and_its_directives():
    dialect = re.compile(rf"({'|'.join(SCHEDULERS)})|(SLURM|PBS|SBATCH)_\w*|#(SBATCH|PBS)")
    found = files_with(
        lambda node: isinstance(node, ast.Constant) and dialect.fullmatch(str(node.value))
    )
    subjects = {"/".join(path.removesuffix(".py").split("/")[:3]) for path in found}
    assert subjects == {f"clusters/schedulers/{name}" for name in ("local", "slurm", "pbs")}


def test_no_code_is_run_from_text_except_the_users_own():
    def runs_text(node):
        return isinstance(node, ast.Name) and node.id in ("exec", "eval")

    assert files_with(runs_text) == {"freezing/programs/scripts.py"}
