"""A project as large as a real one: 20 runs, the newest with 60 trials, 12 long parameters and 15 metrics."""

import json
import math
import random
import shutil
from pathlib import Path

import jupyter_expman as expman

RATE, OPTIMIZER, BATCH = "optimizer.learning_rate", "optimizer.name", "data.per_device_batch_size"


def _make_finetune():
    def finetune(trial, **params):
        noise = random.Random(trial.number)
        miss = abs(math.log10(params["optimizer.learning_rate"]) + 3.7)
        floor = 0.2 + 0.16 * miss + 0.12 * (params["optimizer.name"] == "sgd")
        for step in range(120):
            loss = floor + 1.8 * math.exp(-step / (14 + 16 * miss))
            logged = {"train/loss": loss + noise.gauss(0, 0.04), "train/learning_rate": 3e-4}
            for name in ("grad_norm", "tokens_per_second", "weight_norm", "gpu_memory_gb", "epoch"):
                logged[f"train/{name}"] = loss * len(name) + noise.random()
            trial.log(logged, step=step)
            if step % 12 == 11:
                f1 = 1.02 - loss / 2.4 + noise.gauss(0, 0.004)
                scores = {"eval/loss": loss + 0.05, "eval/f1": f1, "eval/cer": 1 - f1}
                for name in ("precision", "recall", "accuracy", "exact_match"):
                    scores[f"eval/{name}"] = f1 - noise.random() / 20
                trial.log({**scores, "eval/latency_ms": 20 + 30 * noise.random()}, step=step)
                print(f"step {step}: loss {loss:.4f}, f1 {f1:.4f}")
        return {"model": [trial.number]}

    return finetune


# Nested, so that it is frozen by value. With this module, workers would import all of the tests' libraries.
finetune = _make_finetune()


def _rows():
    draw = random.Random(1)
    for number in range(60):
        yield {
            RATE: float(f"{10 ** draw.uniform(-5.5, -2):.3g}"),
            OPTIMIZER: ["adam", "adamw", "sgd"][number % 3],
            BATCH: [8, 16, 32, 64][number % 4],
            "optimizer.weight_decay": draw.choice([0, 0.01, 0.1]),
            "model.pretrained_checkpoint": draw.choice(
                ["microsoft/deberta-v3-base", "FacebookAI/roberta-large"]
            ),
            "model.attention_dropout": draw.choice([0.0, 0.1, 0.2]),
            "model.freeze_embeddings": draw.random() < 0.5,
            "scheduler.warmup_ratio": draw.choice([0.03, 0.06, 0.1]),
            "scheduler.decay_schedule": draw.choice(["cosine_with_restarts", "linear"]),
            "data.max_sequence_length": draw.choice([128, 256, 512]),
            "trainer.gradient_accumulation_steps": draw.choice([1, 2, 4]),
            **({"trainer.label_smoothing_factor": draw.choice([0.05, 0.1])} if number % 5 else {}),
        }


def older_runs(count: int) -> None:
    """They are copies of one, as each would take seconds."""
    first = expman.run(finetune, list(_rows())[:3], maximize="eval/f1", experiment="baseline")
    store = Path("expman_runs")
    spec = (store / "baseline/1/run.json").read_text()
    uid, created = first._folder.spec.uid, first._folder.spec.created
    for n in range(1, count):
        copy = shutil.copytree(store / "baseline/1", store / f"baseline/{n + 1}")
        changed = json.loads(spec.replace(uid, f"{n:04x}{uid[4:]}"))
        changed |= {
            "created": created - (count - n) * 40_000,
            "note": "for the rebuttal" * (n == 3),
        }
        (copy / "run.json").write_text(json.dumps(changed))


def make():
    older_runs(19)
    return expman.run(finetune, list(_rows()), pool=2, maximize="eval/f1", note="A wider search.")
