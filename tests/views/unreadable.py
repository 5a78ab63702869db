"""Ways to make an ended run unreadable."""

import json
import zlib

from ..support.inside import stored


def _edit_spec(run, **changes):
    path = stored(run).spec_file
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def newer_spec(run):
    _edit_spec(run, format=2)


def newer_record(run):
    body = b"99 2 {}"
    with stored(run).segment(stored(run).chapters()[-1], 0).open("ab") as journal:
        journal.write(b"\x1e%08x %s\n" % (zlib.crc32(body), body))


def torn_spec(run):
    stored(run).spec_file.write_text("{")


def spec_is_a_folder(run):
    """Reading it raises an error that is not one of ours."""
    stored(run).spec_file.unlink()
    stored(run).spec_file.mkdir()
