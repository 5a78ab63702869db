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
