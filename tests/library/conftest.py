import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def torch():
    # Imported late, so that a run without the slow tests needs no torch.
    import torch

    return torch
