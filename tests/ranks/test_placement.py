import pytest

from jupyter_expman.ranks import placement


@pytest.mark.parametrize(
    ("gpus", "expected"),
    [
        (["2", "3", "2"], ["2,3 0/2 0/2", "2,3 1/2 0/2", "2 0/1 1/2"]),
        (["", "", ""], [" 0/2 0/2", " 1/2 0/2", " 0/1 1/2"]),
        (["0,1", "2,3", "0,1"], ["0,1 0/1 0/3", "2,3 0/1 1/3", "0,1 0/1 2/3"]),
        (["0", "0", "1"], ["0 0/1 0/3", "0 0/1 1/3", "1 0/1 2/3"]),
    ],
    ids=["a GPU each", "no GPU", "several each", "a shared GPU"],
)
def test_each_rank_finds_its_own_gpu_under_its_local_rank(gpus, expected):
    form = "{CUDA_VISIBLE_DEVICES} {LOCAL_RANK}/{LOCAL_WORLD_SIZE} {GROUP_RANK}/{GROUP_WORLD_SIZE}"
    devices = [{"CUDA_VISIBLE_DEVICES": own} for own in gpus]
    assert [form.format(**placement.variables(n, [0, 0, 1], devices)) for n in range(3)] == expected
