"""Amounts, as a sentence holds them."""


def amount(value: float, unit: str, digits: int = 2, *, sign: str = "") -> str:
    """Rounded to significant digits, yet written 1200 and not 1.2e+03."""
    return f"{float(f'{value:.{digits}g}'):{sign}g} {unit}".strip()
