import jupyter_expman as expman
from jupyter_expman.store.project import Project
from jupyter_expman.tensorboard import event_files


def test_a_trials_name_has_only_whole_parameters(project):
    def train(trial, **params):
        trial.log(loss=1)

    models = ["small", "microsoft/deberta-v3-base", "x" * 300]
    expman.run(train, {"model": models, "optimizer.learning_rate": [1.25e-6, 2]})
    folder = event_files.export(Project(project), "train")
    assert sorted(path.name for path in folder.glob("1/[024]*")) == [
        "0 model=small, optimizer.learning_rate=1.25e-06",
        "2 model=microsoft deberta-v3-base",
        "4",
    ]


def test_a_file_that_no_record_vouches_for_is_written_anew_and_deleting_leaves_nothing(project):
    with expman.track("e") as trial:
        trial.log(loss=1)
    folder = event_files.export(Project(project), "e")
    (file,) = folder.glob(f"1/*/{event_files.EVENTS}")
    whole = file.read_bytes()
    event_files.export(Project(project), "e")
    assert (file.read_bytes(), [*file.parent.iterdir()]) == (whole, [file])
    # As an earlier release left it.
    (folder / "1" / event_files.WRITTEN).rename(file.with_name(event_files.WRITTEN))
    file.write_bytes(2 * whole)
    event_files.export(Project(project), "e")
    assert file.stat().st_size == len(whole)
    event_files.delete(Project(project), "e")
    assert not folder.exists()
