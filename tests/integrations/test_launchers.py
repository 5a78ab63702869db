import base64
import json
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from jupyter_expman import ExpmanError
from jupyter_expman.integrations import launchers

SECOND_OF_TWO = SimpleNamespace(
    rank=1, ranks=2, gpus=2, host="n1", port=5, devices={"CUDA_VISIBLE_DEVICES": "GPU-c,GPU-d"}
)


def fitted(line):
    return " ".join(launchers.fitted(launchers.find(line.split()), SECOND_OF_TWO))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("torchrun --nproc_per_node=4 t.py", "Give gpus=4"),
        ("python -m torch.distributed.run --standalone --nproc-per-node 4 t.py", "Give gpus=4"),
        ("apptainer exec --nv image.sif torchrun --nnodes 3:4 t.py", "Give ranks=3"),
        ("accelerate launch --multi_gpu --num_processes 8 t.py", "Give gpus=4"),
        ("accelerate launch --num_processes 3 t.py", "does not divide"),
        ("deepspeed --num_gpus 3 t.py", "Give gpus=3"),
        ("mpirun -n 2 ./sim", "Leave out `ranks`"),
        ("torchrun --nproc-per-node {n} --nnodes 2 t.py --nproc-per-node 4", None),
        ("accelerate launch --num_processes 4 --module pkg --num_machines 9", None),
        ("python t.py deepspeed --num_gpus 3", None),
        ("./train --strategy deepspeed --num_gpus 3", None),
    ],
)
def test_a_launcher_is_refused_only_for_what_its_own_options_ask(line, cause):
    with pytest.raises(ExpmanError, match=cause) if cause else nullcontext():
        if launcher := launchers.find(line.split()):
            launchers.check(launcher, ranks=2, gpus=2)


def test_accelerate_is_told_its_machine_whatever_its_line_says():
    words = fitted(
        "accelerate launch --machine-rank 0 --mixed_precision bf16 t.py --num_machines 7"
    )
    assert "--num_processes=4 --num_machines=2 --machine_rank=1 --main_process_ip=n1" in words
    assert words.endswith("=standard --mixed_precision bf16 t.py --num_machines 7")


def test_deepspeed_uses_no_ssh_and_keeps_to_the_gpus_of_its_worker():
    first = fitted("deepspeed --hostfile hosts --num_nodes=2 t.py --deepspeed ds.json")
    assert first == "--hostfile=/dev/null --num_gpus=2 t.py --deepspeed ds.json"
    alone = base64.urlsafe_b64encode(b'{"localhost": [0, 1]}').decode()
    line = f"python -m deepspeed.launcher.launch --world_info={alone} --master_port=29500 t.py"
    world, rest = fitted(line).removeprefix("--world_info=").split(" ", 1)
    assert [*json.loads(base64.urlsafe_b64decode(world)).values()] == [["GPU-c", "GPU-d"]] * 2
    assert rest == "--node_rank=1 --master_addr=n1 --master_port=5 t.py"
