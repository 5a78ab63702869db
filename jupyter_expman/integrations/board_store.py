"""The trial's board, as a store of torch.distributed."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

import torch.distributed as dist

from ..trial.seat import Seat

_MEET_WITHIN = timedelta(minutes=30)
_alive: list[BoardStore] = []  # torch holds only the compiled half of a store


def _text(value: bytes | str) -> str:
    return (value.encode() if isinstance(value, str) else value).decode("latin-1")


class BoardStore(dist.Store):  # type: ignore[misc]
    def __init__(self, seat: Seat, prefix: str, timeout: timedelta | None = None) -> None:
        super().__init__()
        self._seat, self._prefix = seat, f"{prefix}/"
        self.set_timeout(timeout or _MEET_WITHIN)
        _alive.append(self)

    def _ask(self, question: str, key: str, *arguments: Any) -> Any:
        return self._seat.ask("keys", question, self._prefix + key, *arguments)

    def set(self, key: str, value: bytes | str) -> None:
        self._ask("set", key, _text(value))

    def append(self, key: str, value: bytes | str) -> None:
        self._ask("append", key, _text(value))

    def add(self, key: str, amount: int) -> int:
        return int(self._ask("add", key, amount))

    def compare_set(self, key: str, expected: bytes | str, desired: bytes | str) -> bytes:
        return str(self._ask("compare_set", key, _text(expected), _text(desired))).encode("latin-1")

    def delete_key(self, key: str) -> bool:
        return bool(self._ask("delete", key))

    def num_keys(self) -> int:
        return int(self._seat.ask("keys", "count"))

    def check(self, keys: list[str]) -> bool:
        return bool(self._seat.ask("keys", "check", [self._prefix + key for key in keys]))

    def get(self, key: str) -> bytes:
        return self.multi_get([key])[0]

    def multi_get(self, keys: list[str], timeout: timedelta | None = None) -> list[bytes]:
        whole, seconds = [self._prefix + k for k in keys], (timeout or self.timeout).total_seconds()
        try:
            values = self._seat.ask("keys", "get", whole, within_s=seconds or None)
        except TimeoutError:
            raise dist.DistStoreError(
                f"Another rank did not arrive within {seconds:g} seconds. This one waited for {keys[0]}."
            ) from None
        return [value.encode("latin-1") for value in values]

    def wait(self, keys: list[str], timeout: timedelta | None = None) -> None:
        self.multi_get(keys, timeout)

    def clone(self) -> BoardStore:
        return self
