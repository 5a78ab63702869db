"""The images and texts in what a trial gives to wandb, MLflow or a SummaryWriter."""

from __future__ import annotations

import functools
import inspect
import itertools
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from ..trial import figures
from ..trial.trial import Trial
from .capturing import capturing, warning

Shown = tuple[str, Any]  # a name, and a string or what `trial.figure` takes

_MAX_ITEMS = 108  # of one call; as many as wandb takes
_MAX_ROWS = 1000
_MAX_LABELS, _LONGEST_LABEL = 1000, 80
_IMAGE_FILES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp")
_TEXT_FILES = (".txt", ".md")
_STEP_IN_NAME = re.compile(
    r"(?<![a-z])(?:epoch|step|iter(?:ation)?|round)[-_= ]?(\d{1,15})(?!\d|\.\d)", re.IGNORECASE
)
_in_mlflow = threading.local()
_labels = WeakKeyDictionary[Trial, set[str]]()


def keep(
    trial: Trial,
    library: str,
    found: Iterable[Shown],
    step: int | None,
    *,
    is_counted: bool = False,
) -> None:
    """One that cannot be kept costs no other.

    A step that the library has counted begins at 0 again in a resumed attempt, and replaces nothing.
    """
    with warning(trial, library, "images or texts"):
        for name, value in found if trial._shows else ():
            with warning(trial, library, "images or texts"):
                _count_if_a_label(trial, value)
                encode = figures.encode_text if isinstance(value, str) else figures.encode
                at = trial._counted(name, step or 0) if is_counted else step
                trial._keep(library.lower(), name, encode(value), at)


def _count_if_a_label(trial: Trial, value: Any) -> None:
    """Each text is a file. A time or a tag in every step's call would use up a quota of inodes."""
    if isinstance(value, str) and len(value) <= _LONGEST_LABEL:
        known = _labels.setdefault(trial, set())
        if len(known) >= _MAX_LABELS and value not in known:
            raise ValueError(f"Only {_MAX_LABELS:,} different short texts are kept.")
        known.add(value)


def in_wandb(name: str, value: Any) -> Iterator[Shown]:
    wandb = sys.modules["wandb"]
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, wandb.Image):
        yield name, value.image
        for caption in wandb.Image.all_captions([value]) or ():
            yield f"{name}/caption", str(caption)
    elif isinstance(value, wandb.Html):
        yield name, _Words.of(value.html)
    elif isinstance(value, wandb.Table):
        yield from _in_table(name, value.columns, value.data, wandb.Image, lambda cell: cell.image)
    elif isinstance(value, list | tuple) and value:
        if isinstance(value[0], str):
            yield name, "\n".join(map(str, value))
        elif isinstance(value[0], wandb.Image | wandb.Html):
            for index, item in enumerate(value[:_MAX_ITEMS]):
                yield from in_wandb(f"{name}/{index}", item)
    elif hasattr(value, "to_plotly_json") or figures.matplotlib_figure(value):
        yield name, value


class _Words(HTMLParser):
    """The view shows no HTML of a trial's, so it gets the words."""

    def __init__(self) -> None:
        super().__init__()
        self._parts, self._is_code = list[str](), False

    @classmethod
    def of(cls, html: str) -> str:
        (words := cls()).feed(html)
        words.close()
        return "".join(words._parts).strip()

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._is_code = tag in ("script", "style")
        if re.fullmatch(r"br|p|div|li|tr|h\d|t[dh]", tag):
            self._parts.append("\t" if tag in ("td", "th") else "\n")

    def handle_endtag(self, tag: str) -> None:
        self._is_code = False

    def handle_data(self, data: str) -> None:
        self._parts += [] if self._is_code else [data]


def _in_table(
    name: str, columns: Iterable[Any], rows: list[Any], kind: type, image: Callable[[Any], Any]
) -> Iterator[Shown]:
    """A table that has words is a text, with a paragraph for each row. Its images stand alone."""
    first = [list(zip(columns, row, strict=False)) for row in rows[:_MAX_ROWS]]
    if any(isinstance(cell, str) for row in first for _, cell in row):
        paragraphs = [
            "\n".join(f"{column}: {cell}" for column, cell in row if not isinstance(cell, kind))
            for row in first
        ]
        more = [f"…and {len(rows) - len(first):,} more rows."] * (len(rows) > len(first))
        yield name, "\n\n".join(paragraphs + more)
    images = (
        (f"{name}/{index}/{column}", image(cell))
        for index, row in enumerate(first)
        for column, cell in row
        if isinstance(cell, kind)
    )
    yield from itertools.islice(images, _MAX_ITEMS)


def in_summary(value: Any) -> Shown | None:
    if value.HasField("image"):
        return value.tag, value.image.encoded_image_string
    if value.metadata.plugin_data.plugin_name == "text":
        text = b"\n".join(value.tensor.string_val).decode(errors="replace")
        return value.tag.removesuffix("/text_summary"), text
    return None


def wrap_mlflow(client: Any) -> None:
    """`mlflow.log_image` and the others, and autologging, all go through its client."""
    readers = {
        "log_image": _mlflow_image,
        "log_figure": lambda given: [(given["artifact_file"], given["figure"])],
        "log_text": lambda given: [(given["artifact_file"], given["text"])],
        "log_table": _mlflow_table,
        "log_artifact": _mlflow_file,
        "log_artifacts": _mlflow_folder,
    }
    for name in readers.keys() & vars(client).keys():
        setattr(client, name, _reading(getattr(client, name), readers[name]))


def _reading(
    real: Callable[..., Any], read: Callable[[Mapping[str, Any]], Iterable[Shown]]
) -> Callable[..., Any]:
    """The others call `log_artifact` in turn, so only the outermost call is read."""
    signature = inspect.signature(real)

    @functools.wraps(real)
    def call(*args: Any, **kwargs: Any) -> Any:
        is_inner, _in_mlflow.is_set = getattr(_in_mlflow, "is_set", False), True
        try:
            result = real(*args, **kwargs)
        finally:
            _in_mlflow.is_set = is_inner
        if not is_inner and (trial := capturing()):
            with warning(trial, "MLflow", "images or texts"):
                given = signature.bind(*args, **kwargs).arguments
                for name, value in read(given):
                    name, step = (name, given.get("step")) if given.get("key") else _named(name)
                    keep(trial, "MLflow", [(name, value)], None if step is None else int(step))
        return result

    return call


def _named(file: str) -> tuple[str, int | None]:
    """A file has no step, except in its name: `samples/epoch_3.png` is step 3 of `samples/epoch`."""
    stem = os.path.splitext(file)[0]
    if not (match := _STEP_IN_NAME.search(stem)):
        return stem, None
    return stem[: match.start(1)].rstrip("-_= ") + stem[match.end() :], int(match[1])


def _mlflow_image(given: Mapping[str, Any]) -> Iterator[Shown]:
    image = given["image"]
    if hasattr(image, "dtype") and image.dtype.kind in "iu":  # which MLflow takes as 0 to 255
        image = image.astype("uint8")
    yield given.get("key") or given["artifact_file"], getattr(image, "to_pil", lambda: image)()


def _mlflow_table(given: Mapping[str, Any]) -> Iterator[Shown]:
    import pandas as pd  # which that call needs too

    data = given["data"]
    is_one_row = isinstance(data, dict) and not any(map(pd.api.types.is_list_like, data.values()))
    table, kind = pd.DataFrame([data] if is_one_row else data), sys.modules["mlflow"].Image
    stem, rows = os.path.splitext(given["artifact_file"])[0], table.to_numpy(object).tolist()
    for name, value in _in_table(stem, table.columns, rows, kind, kind.to_pil):
        yield f"{name}.json", value


def _mlflow_file(given: Mapping[str, Any]) -> Iterator[Shown]:
    path = Path(given["local_path"])
    name = Path(given.get("artifact_path") or "", path.name).as_posix()
    if path.suffix.lower() in _IMAGE_FILES and path.is_file():
        yield name, path
    elif path.suffix.lower() in _TEXT_FILES and path.is_file():
        yield name, path.read_text("utf-8", "replace")


def _mlflow_folder(given: Mapping[str, Any]) -> Iterator[Shown]:
    """Its texts are left out: a model's folder has some."""
    folder = Path(given["local_dir"])
    images = sorted(path for path in folder.rglob("*") if path.suffix.lower() in _IMAGE_FILES)
    if len(images) > _MAX_ITEMS and not all(_STEP_IN_NAME.search(str(path)) for path in images):
        del images[_MAX_ITEMS:]  # it may be a data set
    for path in images:
        yield Path(given.get("artifact_path") or "", path.relative_to(folder)).as_posix(), path
