from playwright.sync_api import expect

import jupyter_expman as expman

from ..support.waiting import until
from .lab import View


def test_a_cluster_is_added_checked_and_fixed_from_the_sidebar(slurm, lab, own_server, project):
    (project / "expman.toml").write_text("# mine\n")
    lab.visit(own_server)
    sidebar = lab.open_sidebar()
    sidebar.open_list()
    sidebar.root.get_by_text("Clusters", exact=True).click()
    expect(sidebar.root.get_by_label("Cluster local")).to_contain_text("this machine")
    sidebar.button("Add a cluster").click()
    for key, text in {"name": "hpc", "gpus": "9", "walltime": "10:00", "queue": "other"}.items():
        sidebar.root.get_by_label(key, exact=True).fill(text)
    sidebar.button("Save").click()
    expect(sidebar.root.get_by_role("alert")).to_contain_text("'10:00' is not a clear length")
    lab.screenshot("profile-form")
    sidebar.root.get_by_label("walltime").fill("10m")
    sidebar.button("Save").click()

    hpc = View(sidebar.root.get_by_label("Cluster hpc"))
    expect(hpc.root).to_contain_text("slurm, queue other, 9 GPUs, 10m")
    hpc.button("Check").click()
    expect(hpc.root).to_contain_text("✕The request is accepted")
    hpc.button("Edit").click()
    hpc.root.get_by_label("gpus").fill("1")
    hpc.button("Save").click()
    expect(hpc.root).to_contain_text("1 GPU,")

    slurm.run("scontrol", "update", "PartitionName=other", "State=DOWN")
    hpc.button("Check").click()
    expect(hpc.root).to_contain_text("PartitionDown")
    hpc.button("Stop checking").click()
    expect(hpc.root).to_contain_text("The check was stopped.")
    slurm.run("scontrol", "update", "PartitionName=other", "State=UP")
    hpc.button("Check").click()
    expect(hpc.root).to_contain_text("✓The GPUs are visibleIt works.")
    lab.screenshot("cluster-check")
    assert (project / "expman.toml").read_text().split("\n[clusters.hpc]\n") == [
        "# mine\n",
        'scheduler = "slurm"\nqueue = "other"\ngpus = 1\nwalltime = "10m"\n',
    ]
    assert len(expman.runs()) == 19  # the check is not listed
    until(lambda: not slurm.queue())

    hpc.button("Edit").click()
    hpc.root.get_by_label("gpus").fill("9")
    hpc.button("Save").click()
    expect(hpc.root).to_contain_text("9 GPUs")
    expect(hpc.root).not_to_contain_text("It works.")

    hpc.choose("Rename…", "More for hpc")
    hpc.root.get_by_label("New name").fill("big")
    hpc.button("Rename").click()
    View(sidebar.root.get_by_label("Cluster big")).choose("Remove", "More for big")
    lab.answer("Remove big")
    expect(sidebar.root.get_by_label("Cluster big")).to_have_count(0)
    assert (project / "expman.toml").read_text().strip() == "# mine"
