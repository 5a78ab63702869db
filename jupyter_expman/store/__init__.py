"""The only code that knows the files; docs/storage.md specifies them."""
