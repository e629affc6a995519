"""Long arrays as short text, which `web/packing.js` turns back into typed arrays."""

import base64
import zlib

import numpy as np


def pack(array: np.ndarray, kind: str) -> str:
    """`kind` is `f4`, `f8` or `u1`. Bytes of like weight go together, to compress far better."""
    numbers = np.ascontiguousarray(array, f"<{kind}")
    planes = numbers.view(np.uint8).reshape(-1, numbers.itemsize).T
    return base64.b64encode(zlib.compress(planes.tobytes())).decode()
