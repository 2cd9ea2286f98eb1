from typing import Any

import numpy as np

from ..arrays import NDArray

def empty(shape: tuple[int, ...], descr: np.dtype[Any]) -> NDArray: ...
