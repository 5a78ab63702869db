"""Turns a figure or a text into what the view shows: a PNG, Plotly's JSON, or UTF-8."""

from __future__ import annotations

import io
import math
import os
from typing import IO, Any

from ..store.figures import MAX_BYTES

_PNG = b"\x89PNG\r\n\x1a\n"
_CHANNELS = (1, 3, 4)
_GAP = 2  # pixels between the images of a batch


def encode(figure: Any) -> tuple[str, bytes]:
    """Return the file's suffix, and its bytes."""
    buffer, suffix = io.BytesIO(), "png"
    if isinstance(figure, bytes) and figure.startswith(_PNG):
        buffer.write(figure)
    elif hasattr(figure, "to_plotly_json"):
        suffix = "json"
        buffer.write(figure.to_json().encode())
    elif plotted := matplotlib_figure(figure):
        plotted.savefig(buffer, format="png", dpi=110, bbox_inches="tight")
    else:
        write_image(figure, buffer, "png")
    return suffix, _checked(buffer.getvalue(), "A figure", "Plot fewer points")


def encode_text(text: str) -> tuple[str, bytes]:
    return "txt", _checked(text.encode(errors="replace"), "A text", "Shorten it")


def _checked(data: bytes, what: str, advice: str) -> bytes:
    if len(data) > MAX_BYTES:
        raise ValueError(
            f"{what} can take at most {MAX_BYTES >> 20} MB. {advice}, or save it with trial.save."
        )
    return data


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
    from PIL import Image

    if isinstance(given, Image.Image):
        return given
    if isinstance(given, str | os.PathLike | bytes):
        return Image.open(io.BytesIO(given) if isinstance(given, bytes) else given)
    if isinstance(given, list | tuple) and given and all(map(is_image, given)):
        return _grid([*map(_image, given)])
    pixels = _bytes_of(given)
    pictures = [Image.fromarray(one[..., 0] if one.shape[2] == 1 else one) for one in pixels]
    return pictures[0] if len(pictures) == 1 else _grid(pictures)


def _bytes_of(given: Any) -> Any:
    """Return a batch of images, with the channels last. All are brought into range together."""
    import numpy as np

    tensor = given.detach().cpu() if hasattr(given, "detach") else None
    if tensor is not None and tensor.is_floating_point():
        tensor = tensor.float()  # NumPy has no bfloat16
    pixels = np.asarray(given if tensor is None else tensor)
    shape = pixels.shape
    if pixels.ndim == 2 or (pixels.ndim == 3 and {shape[0], shape[2]}.isdisjoint(_CHANNELS)):
        pixels = pixels[..., None]  # one grey image, or a batch of them
    elif pixels.ndim > 2 and shape[-3] in _CHANNELS and shape[-1] not in (3, 4):
        pixels = np.moveaxis(pixels, -3, -1)  # torch puts the channels first
    pixels = pixels[None] if pixels.ndim == 3 else pixels
    is_numeric = pixels.dtype.kind in "biuf" and pixels.size
    if not is_numeric or pixels.ndim != 4 or pixels.shape[3] not in _CHANNELS:
        raise TypeError(
            f"A {type(given).__name__} of shape {shape} is not a matplotlib figure, a Plotly figure or an image."
        )
    if pixels.dtype != np.uint8:
        pixels = np.nan_to_num(pixels.astype(float), posinf=0, neginf=0)
        low, high = min(pixels.min(), 0), max(pixels.max(), 1)
        pixels = np.round((pixels - low) / (high - low) * 255).astype(np.uint8)
    return pixels


def _grid(images: list[Any]) -> Any:
    """Lay them out in rows, on white."""
    from PIL import Image

    across = math.ceil(math.sqrt(len(images)))
    width, height = (max(image.size[side] for image in images) + _GAP for side in (0, 1))
    size = across * width - _GAP, math.ceil(len(images) / across) * height - _GAP
    grid = Image.new("RGB", size, "white")
    for index, image in enumerate(images):
        clear = image.convert("RGBA")
        grid.paste(clear, (index % across * width, index // across * height), clear)
    return grid
