"""Lines between jobs and drivers. A line keeps its order, but may hold messages back, or lose them."""

from jupyter_expman.control.steps import Greeted, Heard


class Line:
    def __init__(self, world, job, driver):
        self._world, self.job, self.driver = world, job, driver
        self.is_open = True
        self._clear_at = {job: 0.0, driver: 0.0}  # by receiver, when the last message arrives

    @property
    def is_far(self):
        return self.job.host is not self.driver.host

    def greet(self):
        self._carry(self.job, Greeted())

    def send(self, sender, message):
        world, to = self._world, self.driver if sender is self.job else self.job
        world.say(f"{sender.name} to {to.name}", message)
        is_lost = self.is_far and world.now < world.lossy_until and world.rng.random() < 0.3
        if self.is_open and not is_lost:
            self._carry(to, Heard(self, message))

    def close(self):
        if self.is_open:
            self.is_open = False
            for end in (self.job, self.driver):
                self._carry(end, Heard(self, None))

    def _carry(self, to, given):
        world, delay_s = self._world, 0.005
        if self.is_far and world.now < world.late_until:
            delay_s = world.rng.uniform(0, 20)
        self._clear_at[to] = at = max(self._clear_at[to] + 1e-6, world.now + delay_s)
        world.after(at - world.now, self._arrive, to, given)

    def _arrive(self, to, given):
        """Nothing passes a cut, not even the news that the line has closed."""
        is_cut = self.is_far and (self.job.host.is_cut or self.driver.host.is_cut)
        if not is_cut and to.is_alive and (to is self.driver or to.line is self):
            to.hear(given)
