"""How programs print a number, and which number they mean."""

from __future__ import annotations

import re

_MINUS = "\u2212\u2010\u2011\u2012\u2013\uff0d"
_SIGN = f"[-+{_MINUS}]"
# Fortran drops the E of an exponent that has three digits.
_FORTRAN = r"\d?\.\d+[-+][1-3]\d\d"
_EXPONENT = rf"(?:[eEdD]| ?[x×] ?10\^){_SIGN}?\d+"
_NUMBER = (
    rf"{_SIGN}?(?:{_FORTRAN}|(?:(?:%s)(?:\.\d*)?|\.\d+)(?:{_EXPONENT})?)(?![.'_]?\d)"
    rf"|{_SIGN}?(?:(?i:nan|inf(?:inity)?)\b|∞)"
)
# 12,000 is one number and 0,5 is none, unless the pattern has a comma right beside it.
NUMBER = _NUMBER % r"[1-9]\d{0,2}(?:[,_]\d{3})+|\d+(?!,\d)"
NUMBER_IN_A_LIST = _NUMBER % r"\d+"
# Where nothing says what comes before a number, it must not be the end of a longer one.
START = rf"(?<![\w.])(?<!{_SIGN})(?<!\d[,:'])"
# Quotes, and how Python shows a tensor of one element.
OPENING = r"""['"]|(?:tensor|[aA]rray|tf\.Tensor|np\.(?:float|int)\d+)\((?:\[(?=[^,\s\]]*\]))?"""
CLOSING = r"""['"]|\]?(?:, \w+=(?:[^()]|\([^()]*\))*)?\)"""

_FACTORS = {"k": 3, "M": 6}
# Each may be a factor or a unit: 300K, 5m, 2B.
UNCLEAR = ("K", "m", "B", "G", "T", "u", "µ", "μ", "n")
SUFFIX = rf"[{''.join([*_FACTORS, *UNCLEAR])}](?![^\W\d])"

_PLAIN = str.maketrans({**dict.fromkeys(_MINUS, "-"), **dict.fromkeys(",_ "), "∞": "inf"})


def value_of(text: str, suffix: str = "") -> float:
    if not suffix:
        try:
            return float(text)
        except ValueError:
            pass
    plain = re.sub(r"d|[x×]10\^|(?<=\d)(?=[-+])", "e", text.translate(_PLAIN).lower())
    if suffix not in _FACTORS or "n" in plain:
        return float(plain)
    mantissa, _, exponent = plain.partition("e")
    return float(f"{mantissa}e{int(exponent[:9] or 0) + _FACTORS[suffix]}")
