"""The driver's process: it reads, writes, asks and sends as `control.driver` decides."""
