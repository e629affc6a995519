"""Pictures that travel inside the page."""

import base64
import io

import numpy as np
from matplotlib.image import imsave


def data_uri(pixels: np.ndarray) -> str:
    """RGBA `[height, width, 4]` as a PNG."""
    png = io.BytesIO()
    imsave(png, pixels, format="png")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
