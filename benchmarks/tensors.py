"""Between each side's values and NumPy arrays. torch and NumPy cannot exchange bfloat16."""

import numpy as np
import torch
from ml_dtypes import bfloat16

from opforge import SelectedRows


def as_tensor(array: np.ndarray) -> torch.Tensor:
    """Shares the array's memory."""
    if array.dtype == bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def as_dense_array(value: object) -> np.ndarray:
    if isinstance(value, torch.Tensor) and value.dtype == torch.bfloat16:
        return np.asarray(value.view(torch.int16).numpy().view(bfloat16))
    return np.asarray(value.to_dense() if isinstance(value, torch.Tensor | SelectedRows) else value)
