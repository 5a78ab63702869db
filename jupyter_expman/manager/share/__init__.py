"""Runs that go elsewhere or come from there: export, import and attach."""
