"""A report as LaTeX, for nbconvert, and a table for a paper.

A report needs no file beside it, and no package beyond nbconvert's. A table needs only booktabs.
"""

from __future__ import annotations

import base64
import io
import re
import unicodedata
import zlib
from collections.abc import Collection

from .outline import BAR, Block, Items, Picture, Table, Text

_GREEK = {
    letter: unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
}
_ESCAPES = str.maketrans(
    {
        **{c: f"$\\{name.lower() if c.islower() else name.title()}$" for c, name in _GREEK.items()},
        "…": r"\ldots{}",
        **{sign: f"\\{sign}" for sign in "#$%&_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*`"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "'": r"\textquotesingle{}",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "★": r"$\star$",
        BAR: r"\rule{0.45em}{1.4ex}",
        "\u200b": r"\allowbreak{}",
    }
)
# A paper may use LaTeX's default font encoding, which lacks these.
_OF_T1 = {
    '"': "textquotedbl",
    "«": "guillemotleft",
    "»": "guillemotright",
    "Ð": "DH",
    "ð": "dh",
    "Þ": "TH",
    "þ": "th",
}
_IN_A_PAPER = str.maketrans(
    {"±": r"$\pm$", **{sign: rf"\UseTextSymbol{{T1}}{{\{name}}}" for sign, name in _OF_T1.items()}}
)
_TEXTS = {
    "title": r"\subsection*{%s}",
    "heading": r"\subsubsection*{%s}",
    "caption": r"%s\par\nopagebreak",
    "plain": "%s",
    "bold": r"\textbf{%s}",
    "quiet": r"{\footnotesize %s\par}",
}
_PAGE_POINTS = (460, 560)
_POINTS_PER_PIXEL = 0.6
# Each engine has its own way to put drawing commands on the page.
_DRAW = (
    r"\ifdefined\pdfliteral\def\expmandraw#1{\pdfliteral{#1}}\else"
    r"\ifdefined\pdfextension\def\expmandraw#1{\pdfextension literal{#1}}\else"
    r"\def\expmandraw#1{\special{pdf:content #1}}\fi\fi"
)
# LaTeX leaves out a character that its font lacks, and says nothing. This writes its code instead.
_CHARACTER = (
    r'\ifdefined\Umathcode\def\expmanchar#1{\iffontchar\font"#1 \char"#1 \else[U+#1]\fi}\else'
    r"\def\expmanchar#1{[U+#1]}\fi"
)
# ASCII85 uses all these signs, but not the bar or the braces.
_AS_DATA = (
    "".join(rf"\catcode{ord(sign)}=12 " for sign in "#$%&^_~") + r"\catcode124=0 \catcode92=12 "
)


def _escaped(text: str) -> str:
    printable = "".join(c if c.isprintable() else " " for c in text)
    escaped = re.sub(r"\S{21,}", _breakable, printable).translate(_ESCAPES).replace("--", "-{}-")
    return re.sub(r"[^\x00-\xff]", lambda sign: rf"\expmanchar{{{ord(sign[0]):04X}}}", escaped)


def _breakable(word: re.Match[str]) -> str:
    """Let a long word break after a separator, or else after every 12 characters."""
    return "\u200b".join(re.findall(r"[^_=,/]{1,12}[_=,/]?|[_=,/]", word[0]))


def _table(table: Table) -> str:
    if table.header:
        columns = [f"{width * 0.0105 - 0.02:.3f}" for width in table.widths()]
    else:
        columns = ["0.16", "0.78"]
    shape = "".join(rf">{{\raggedright\arraybackslash}}p{{{c}\linewidth}}" for c in columns)
    head, *body = (" & ".join(map(_escaped, row)) + r"\\" for row in (table.header, *table.body))
    return "\n".join(
        [
            rf"{{\footnotesize\setlength{{\tabcolsep}}{{4pt}}\begin{{longtable}}[l]{{{shape}}}",
            *[head + r"\hline\endhead"] * bool(table.header),
            *body,
            r"\end{longtable}}",
        ]
    )


def booktabs(table: Table, labels: int, bold: Collection[tuple[int, int]], about: str) -> str:
    """The first `labels` columns are text, and the rest numbers. `bold` has rows and columns."""

    def cell(text: str, row: int, column: int) -> str:
        written = re.sub(r"^-(?=\d)", "$-$", _escaped(text).translate(_IN_A_PAPER))
        return rf"\textbf{{\boldmath {written}}}" if (row, column) in bold else written

    head, *body = (
        " & ".join(cell(text, row, column) for column, text in enumerate(texts)) + r" \\"
        for row, texts in enumerate((table.header, *table.body), -1)
    )
    shape = "l" * labels + "r" * (len(table.header) - labels)
    lines = [rf"\begin{{tabular}}{{{shape}}}", r"\toprule", head, r"\midrule", *body]
    text = "\n".join([*lines, r"\bottomrule", "\\end{tabular}%\n"])
    start = f"{_CHARACTER}%\n" * (r"\expmanchar" in text)
    return f"% {about}\n% It needs \\usepackage{{booktabs}}.\n{start}{text}"


def _picture(picture: Picture) -> str:
    """An output can bring no file along, so the picture is an inline image of the PDF's own."""
    from PIL import Image

    try:
        image = Image.open(io.BytesIO(base64.b64decode(picture.png))).convert("RGB")
    except (OSError, ValueError):
        return "This picture is damaged."
    indexed = image.quantize(32, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    palette = bytes(indexed.getpalette() or ())
    data = base64.a85encode(zlib.compress(indexed.tobytes(), 9), wrapcol=1000).decode()
    scale = min(_POINTS_PER_PIXEL, _PAGE_POINTS[0] / image.width, _PAGE_POINTS[1] / image.height)
    width, height = round(image.width * scale), round(image.height * scale)
    return (
        rf"\noindent\hbox to {width}bp{{\rule{{0pt}}{{{height}bp}}\begingroup{_AS_DATA}"
        f"|expmandraw{{q {width} 0 0 {height} 0 0 cm BI /W {image.width} /H {image.height} /BPC 8 "
        f"/CS [/I /RGB {len(palette) // 3 - 1} <{palette.hex()}>] /F [/A85 /Fl] ID\n{data}~> EI Q}}"
        r"|endgroup\hss}"
    )


def _block(block: Block) -> str:
    match block:
        case Text(text, kind):
            return _TEXTS[kind] % _escaped(text)
        case Table():
            return "\n".join(map(_table, block.on_paper()))
        case Picture():
            return _picture(block)
        case Items(texts):
            items = "".join(f"\\item {_escaped(text)}\n" for text in texts)
            return f"\\begin{{itemize}}\n{items}\\end{{itemize}}"
    lines = (_escaped(line.expandtabs(4)).replace(" ", "\\ ") for line in block.text.splitlines())
    code = "".join(f"\\mbox{{}}{line}\\par\n" for line in lines)
    return f"{_escaped(block.title)}\\par\\nopagebreak\n{{\\footnotesize\\ttfamily\\parskip=0pt\n{code}}}"


def latex(blocks: list[Block]) -> str:
    start = rf"\begingroup\raggedright{_DRAW}{_CHARACTER}"
    return "\n\n".join([start, *map(_block, blocks), "\\endgroup\n"])
