"""Turns a figure into what the view shows: a PNG, or Plotly's JSON."""

from __future__ import annotations

import io
import os
from typing import IO, Any

MAX_BYTES = 10 << 20


def encode(figure: Any) -> tuple[str, bytes]:
    """Return the file's suffix, and its bytes."""
    buffer = io.BytesIO()
    if hasattr(figure, "to_plotly_json"):
        suffix = "json"
        buffer.write(figure.to_json().encode())
    elif plotted := matplotlib_figure(figure):
        suffix = "png"
        plotted.savefig(buffer, format="png", dpi=110, bbox_inches="tight")
    else:
        suffix = "png"
        write_image(figure, buffer, "png")
    if buffer.tell() > MAX_BYTES:
        raise ValueError(
            f"A figure can take at most {MAX_BYTES >> 20} MB. Plot fewer points, or save it with trial.save."
        )
    return suffix, buffer.getvalue()


def matplotlib_figure(given: Any) -> Any:
    """Return the matplotlib figure of a figure or of its axes, or else None."""
    figure = given if hasattr(given, "savefig") else getattr(given, "figure", None)
    return figure if hasattr(figure, "savefig") else None


def is_image(given: Any) -> bool:
    """Tell whether it is a PIL image, or an array or a tensor of pixels."""
    return hasattr(given, "getbands") or getattr(given, "ndim", 0) in (2, 3)


def write_image(given: Any, file: IO[bytes], format: str) -> None:
    image = _image(given)
    modes = ("1", "L", "P", "RGB", "RGBA") if format == "png" else ("L", "RGB")
    (image if image.mode in modes else image.convert("RGB")).save(file, format)


def _image(given: Any) -> Any:
    import numpy as np
    from PIL import Image

    if isinstance(given, Image.Image):
        return given
    if isinstance(given, str | os.PathLike | bytes):
        return Image.open(io.BytesIO(given) if isinstance(given, bytes) else given)
    pixels = np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3, 4) and pixels.shape[2] not in (3, 4):
        pixels = np.moveaxis(pixels, 0, 2)  # torch puts the channels first
    if (
        pixels.dtype.kind not in "biuf"
        or pixels.ndim not in (2, 3)
        or pixels.shape[2:] not in ((), (1,), (3,), (4,))
    ):
        raise TypeError(
            f"A {type(given).__name__} of shape {pixels.shape} is not a matplotlib figure, a Plotly figure or an image."
        )
    if pixels.dtype != np.uint8:
        pixels = np.nan_to_num(pixels.astype(float), posinf=0, neginf=0)
        low, high = min(pixels.min(), 0), max(pixels.max(), 1)
        pixels = np.round((pixels - low) / (high - low) * 255).astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
