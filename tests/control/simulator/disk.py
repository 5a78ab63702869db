"""The job folder, as each host sees it through its cache. A claim is atomic."""

from dataclasses import dataclass, field

from jupyter_expman.control import effects as fx
from jupyter_expman.model import events as ev
from jupyter_expman.store.job_folder import Contact


@dataclass
class Written:
    value: object
    host: object
    time: float


@dataclass
class Generation:
    contacts: list
    events: list = field(default_factory=list)


class Disk:
    def __init__(self, world):
        self._world = world
        self.chapter = []  # what the submission recorded
        self.last_chapter = []  # with which a refresh has ended the run
        self.generations = []
        self.logs, self.exits = {}, {}  # by trial and attempt
        self.homes, self.saved_s = {}, {}  # by trial: where its files are, and its checkpoint
        self.requests, self.bills = [], []
        self.slow_until = -1e9

    def written(self, value, host):
        return Written(value, host, self._world.now)

    def shows(self, written, host):
        return written.host is host or self._world.now >= written.time + host.lag_s

    def claim(self, generation, job_id, host):
        if is_free := generation == len(self.generations) + 1:
            contact = Contact(job_id, time=self._world.now)
            self.generations.append(Generation([self.written(contact, host)]))
        return is_free

    def sighting(self, host):
        """A new file reads as it is at its first read, which is taken to be as early as can be."""
        if not self.generations:
            return fx.Sighting(0, None, bool(self.last_chapter))
        contacts = self.generations[-1].contacts
        seen = next((c for c in reversed(contacts) if self.shows(c, host)), contacts[0])
        return fx.Sighting(len(self.generations), seen.value, bool(self.last_chapter))

    def journal(self, host=None):
        """Return the events that count, and `follows`. A driver reads them all, as a file is fresh when first opened.

        A host that has read it before sees it late, up to a generation whose driver had read more.
        """
        parts = []
        for generation in self.generations:
            part = [w.value for w in generation.events if not host or self.shows(w, host)]
            before, count = part[0].follows if part and host else (0, 0)
            if before and before <= len(parts) and len(parts[before - 1]) < count:
                break
            parts.append(part)
        fence = None
        for number in range(len(parts), 0, -1):
            part = parts[number - 1]
            if fence and number >= max(1, fence[0]):
                del part[fence[1] if number == fence[0] else 0 :]
            fence = part[0].follows if part and isinstance(part[0], ev.DriverStarted) else fence
        last = max(((n, len(part)) for n, part in enumerate(parts, 1) if part), default=(0, 0))
        return [*self.chapter, *(event for part in parts for event in part)], list(last)

    def traces(self, trial, attempt, host):
        def is_listed(written):
            return bool(written) and (not self._world.site.hides_names or self.shows(written, host))

        record = self.exits.get((trial, attempt))
        end = record.value if record and self.shows(record, host) else None
        return fx.Traces(end, is_listed(self.logs.get((trial, attempt))), is_listed(record))

    def read_bills(self, job_ids, host):
        found = {job_id: {} for job_id in job_ids}
        for job_id, part, held in (w.value for w in self.bills if self.shows(w, host)):
            found.get(job_id, {})[part] = held
        return found

    def unread_requests(self, known, host):
        seen = (w.value for w in self.requests if self.shows(w, host))
        return [request for request in seen if request.request not in known]
