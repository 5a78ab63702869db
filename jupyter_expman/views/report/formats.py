"""A report in the forms that it travels in: a notebook's output, and a page that needs nothing else."""

from __future__ import annotations

import base64
import hashlib
import json
import zlib
from html import escape

from .. import built_script
from .. import reply_types as rt
from ..static_table import aligned
from . import static
from .contents import FORMAT
from .tables import cells, grouped

MIME_TYPE = "application/vnd.jupyter-expman.report+json"


def _packed(report: rt.Report) -> rt.PackedReport:
    """In one string, since a notebook's file would give each number a line of its own."""
    data = json.dumps(report, separators=(",", ":"), allow_nan=False)
    return {"format": FORMAT, "adler32": zlib.adler32(data.encode()), "data": data}


def text(report: rt.Report) -> str:
    parts = (
        "\n".join([*static.headlines(part), aligned(cells(grouped(part["table"]))[:11])])
        for part in report["runs"]
    )
    return "\n\n".join([report["title"], *parts])


def bundle(report: rt.Report) -> rt.Bundle:
    return {
        MIME_TYPE: _packed(report),
        "text/html": static.html(report),
        "text/plain": text(report),
    }


def page(report: rt.Report) -> str:
    script = built_script("view")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data: blob:"
    packed = json.dumps(_packed(report)).replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(report["title"])}</title>
<body style="max-width:1100px;margin:2em auto;padding:0 1em;font-family:system-ui,sans-serif">
<main id="expman-page">{static.html(report)}</main>
<script type="application/json" id="expman-report">{packed}</script>
<script type="module">{script}</script>
</body>
</html>
"""
