"""A training as wide as a real one: 12 long parameters and 15 metrics, for 60 trials.

It imports nothing of the tests, so that its text can also be a notebook's cell.
"""

import math
import random

RATE, OPTIMIZER, BATCH = "optimizer.learning_rate", "optimizer.name", "data.per_device_batch_size"


def log_training(trial, params, steps=120):
    noise = random.Random(trial.number)
    miss = abs(math.log10(params[RATE]) + 3.7)
    floor = 0.2 + 0.16 * miss + 0.12 * (params[OPTIMIZER] == "sgd")
    for step in range(steps):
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


def finetune(trial, **params):
    log_training(trial, params)
    return {"model": [trial.number]}


def rows(count=60):
    """A table of trials in which every parameter varies."""
    draw = random.Random(1)
    return [
        {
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
        for number in range(count)
    ]


ROWS = rows()
# Three parameters vary, and nine are constant.
GRID = {
    **ROWS[1],
    RATE: [1e-5, 5e-5, 2e-4, 1e-3, 5e-3],
    OPTIMIZER: ["adam", "adamw", "sgd"],
    BATCH: [8, 16, 32, 64],
}
