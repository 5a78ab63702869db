"""A report: results that travel inside a notebook, or as one page."""
