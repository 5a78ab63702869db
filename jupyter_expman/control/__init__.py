"""Every decision about a live run, with no clock, disk, process or random call.

`Driver` and `Node` are state machines: `step(now, inputs)` returns effects. The packages `driver`
and `job` do those effects for real, and `tests/control` does them in a simulated cluster.
"""
