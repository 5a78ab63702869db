"""A run freezes a package whole. So the folders below have no `__init__.py`, or each trial would get all the tests."""
