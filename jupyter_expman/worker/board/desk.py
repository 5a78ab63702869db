"""Where the processes of a worker's attempts put their questions. It is a Unix socket, and no port."""

from __future__ import annotations

from collections.abc import Iterator

from ...link.messages import Answer, Ask
from ...link.sockets import Peer, Switchboard


class Desk:
    def __init__(self, name: str) -> None:
        self.switchboard = Switchboard(name, for_container=True)
        self._askers: dict[int, Peer] = {}
        self._count = 0

    def questions(self) -> Iterator[Ask]:
        """Yield the new ones, each with a number of its own."""
        for line, said in self.switchboard.listen(0):
            if isinstance(said, Ask):
                said.number = self._count = self._count + 1
                self._askers[said.number] = line
                yield said
            elif said is None:
                self._askers = {n: other for n, other in self._askers.items() if other is not line}

    def reply(self, answer: Answer) -> None:
        if line := self._askers.pop(answer.number, None):
            line.send(answer)
