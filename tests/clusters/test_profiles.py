import codecs

import pytest

from jupyter_expman import ExpmanError
from jupyter_expman.clusters import profiles
from jupyter_expman.clusters.profile_editing import save

CLEAN = '# Léa\'s cluster\n[clusters.hpc]\nscheduler = "slurm"\nmemory = "16GB"\njob_script_prologue = ["""module purge\nmodule load cuda"""]\n'


def resolve(project, text, **overrides):
    (project / "expman.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return profiles.resolve("hpc", project, overrides)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace(" = ", "\xa0=\xa0"),
        CLEAN.replace("slurm", "SLURM"),
        CLEAN.replace("job_script_prologue", "job-script-prologue"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(project, saved):
    assert resolve(project, saved) == resolve(project, CLEAN)


def test_options_lie_over_the_projects_file_over_the_users_over_the_sites(project):
    site, user, _ = profiles.config_files(project)
    for path, text in (
        (
            site,
            'scheduler = "slurm"\nqueue = "site"\naccount = "site"\ncores = 1\nenv = {A = "site"}',
        ),
        (user, 'account = "user"\ncores = 2\ngpus = 2'),
    ):
        path.parent.mkdir(parents=True)
        path.write_text(f"[clusters.hpc]\n{text}")
    profile = resolve(project, "[clusters.hpc]\ncores = 3\ngpus = 3", gpus=4, env={"B": "option"})
    assert (profile.queue, profile.account, profile.cores, profile.gpus) == ("site", "user", 3, 4)
    assert profile.env == {"A": "site", "B": "option"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + 'waltime = "4h"', "no key 'waltime'. Did you mean 'walltime'?"),
        (
            CLEAN + '[clusters.hpc.driver]\nqeue = "cpu"',
            "no key 'driver.qeue'. Did you mean 'queue'?",
        ),
        (CLEAN + 'walltime = "10:00"', "walltime='10:00' is not a clear length of time"),
        (CLEAN + "cores = 0", "cores = 0 is wrong"),
        (CLEAN + "queue = gpu", "line 7"),
        (CLEAN.replace("clusters.", "cluster."), "Settings go under [clusters.NAME]"),
        ("[clusters.hpc]\ncores = 2", 'add scheduler = "slurm"'),
    ],
)
def test_a_mistake_names_the_file_and_the_key(project, text, message):
    with pytest.raises(ExpmanError) as caught:
        resolve(project, text)
    assert str(project / "expman.toml") in str(caught.value)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [CLEAN, CLEAN.replace("job_script_prologue", "env-extra"), codecs.BOM_UTF8 + CLEAN.encode()],
)
def test_saving_changes_only_the_given_keys_and_never_writes_a_wrong_profile(project, text):
    resolve(project, text)
    save(project, "hpc", {"memory": None, "cores": 4, "job_script_prologue": ['echo "a" # b']})
    save(project, "new.site", {"scheduler": "pbs"})
    saved = (project / "expman.toml").read_text()
    assert saved.startswith("# Léa's cluster\n")
    assert profiles.resolve("hpc", project, {}).model_dump(exclude_defaults=True) == {
        "scheduler": "slurm",
        "cores": 4,
        "job_script_prologue": ['echo "a" # b'],
    }
    assert profiles.resolve("new.site", project, {}).scheduler == "pbs"
    for name, changes in [
        ("hpc", {"walltime": "10:00"}),
        ("hpc", {"scheduler": None}),
        ("a b", {}),
    ]:
        with pytest.raises(ExpmanError):
            save(project, name, changes)
    assert (project / "expman.toml").read_text() == saved


def test_without_a_projects_file_a_profile_is_saved_for_the_user(project):
    assert save(project, "hpc", {"scheduler": "slurm"}) == profiles.config_files(project)[1]
    assert (list(project.iterdir()), profiles.resolve("hpc", project, {}).scheduler) == (
        [],
        "slurm",
    )
