"""A report in the forms that it travels in: a notebook's output, and a page that needs nothing else."""

from __future__ import annotations

import base64
import hashlib
import json
import zlib
from html import escape

from .. import built_script
from ..protocol import reply_types as rt
from ..text.cells import cells, grouped
from ..text.static_table import aligned
from . import latex, outline, static
from .contents import FORMAT

MIME_TYPE = "application/vnd.jupyter-expman.report+json"
# On a screen the interactive view takes the place of the plain page. On paper it is the other way round.
_ON_PAPER = """
@media screen { #expman-view ~ #expman-page { display: none } }
@media print {
  #expman-view { display: none }
  #expman-page { font-size: 9pt; overflow-wrap: anywhere }
  #expman-page pre { white-space: pre-wrap }
  #expman-page td:first-child { white-space: nowrap }
  #expman-page tr { break-inside: avoid }
  #expman-page h3, #expman-page summary { break-after: avoid }
}"""


def _packed(report: rt.Report) -> rt.PackedReport:
    """In one string, since a notebook's file would give each number a line of its own."""
    data = json.dumps(report, separators=(",", ":"), allow_nan=False)
    return {"format": FORMAT, "adler32": zlib.adler32(data.encode()), "data": data}


def text(report: rt.Report) -> str:
    parts = (
        "\n".join([*outline.headlines(part), aligned(cells(grouped(part["table"]))[:11])])
        for part in report["runs"]
    )
    differing = [f"{d['name']} differs in {d['run']}." for d in report["difference"]["sources"]]
    return "\n\n".join(["\n".join([report["title"], *differing]), *parts])


def bundle(report: rt.Report) -> rt.Bundle:
    blocks = outline.blocks(report)
    return {
        MIME_TYPE: _packed(report),
        "text/html": static.html(blocks),
        "text/latex": latex.latex(blocks),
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
<style>{_ON_PAPER}</style>
<body style="max-width:1100px;margin:2em auto;padding:0 1em;font-family:system-ui,sans-serif">
<main id="expman-page">{static.html(outline.blocks(report), on_paper=True)}</main>
<script type="application/json" id="expman-report">{packed}</script>
<script type="module">{script}</script>
</body>
</html>
"""
