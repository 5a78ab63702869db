"""Where the processes of a worker's attempts put their questions. It is a Unix socket, and no port."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...link.messages import Answer, Ask
from ...link.sockets import Peer, Switchboard


class Desk:
    def __init__(self, name: str) -> None:
        self.switchboard = Switchboard(name, for_container=True)
        self._askers: dict[Peer, Ask] = {}
        self._count = 0

    def questions(self) -> Iterator[Ask]:
        """Yield the new ones, each with a number of its own."""
        for line, said in self.switchboard.listen(0):
            if isinstance(said, Ask):
                said.number = self._count = self._count + 1
                self._askers[line] = said
                yield said
            elif said is None and (unanswered := self._askers.pop(line, None)):
                yield replace(unanswered, question="")

    def reply(self, answer: Answer) -> None:
        for line in [line for line, ask in self._askers.items() if ask.number == answer.number]:
            del self._askers[line]
            line.send(answer)
