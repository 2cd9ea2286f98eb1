import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np

import opforge

EXAMPLE = Path(__file__).parents[2] / "examples" / "parameter_server.py"


def test_the_weights_are_those_of_dense_training_in_one_process(tmp_path):
    steps, example = 40, runpy.run_path(str(EXAMPLE))
    command = [sys.executable, EXAMPLE, "--steps", str(steps), "--save", tmp_path / "table"]
    subprocess.run(command, check=True, timeout=120)

    table = example["initial_table"]().astype(np.float64)
    for step in range(steps):
        grad = np.zeros_like(table)
        for trainer in range(example["TRAINERS"]):
            pairs, targets = example["batch"](trainer, step)
            for (left, right), target in zip(pairs, targets, strict=True):
                error = table[left] @ table[right] - target
                grad[left] += error * table[right]
                grad[right] += error * table[left]
        table -= example["LEARNING_RATE"] * grad
    assert np.abs(table - example["initial_table"]()).max() > 0.1
    np.testing.assert_allclose(opforge.load(tmp_path / "table"), table, atol=1e-5)


def test_a_lost_trainer_is_named():
    command = [sys.executable, EXAMPLE, "--steps", "1000000"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as server:
        try:
            _, second_trainer, first_step = (server.stdout.readline() for _ in range(3))
            assert first_step.startswith("step 0")
            os.kill(int(second_trainer.split()[-1]), signal.SIGKILL)
            _, errors = server.communicate(timeout=60)
        finally:
            server.kill()
    assert server.returncode == 1
    assert "error: trainer 1 was lost" in errors
