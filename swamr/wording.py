"""Amounts, as people say them."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.{1 if seconds < 0.95 else 0}f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


def dollars(amount: float) -> str:
    """To the cent, unless that would show a cost as nothing."""
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return f"${amount:.4f}".rstrip("0") if 0 < amount < 0.01 else f"${amount:,.2f}"


def cost_so_far(cost_usd: float | None, unpriced: int = 0) -> str | None:
    """For where there is little room. A plus says that some attempts reported no cost."""
    return None if cost_usd is None else dollars(cost_usd) + "+" * bool(unpriced)


def usage(tokens: int | None, cost_usd: float | None, uncounted: int, unpriced: int) -> list[str]:
    """Tokens and cost. The last two count the attempts that reported no tokens, and no cost."""
    parts = [] if tokens is None else [f"{'at least ' * bool(uncounted)}{tokens:,} tokens"]
    if cost_usd is None:
        return [*parts, "cost unknown"] if parts else []
    return [*parts, dollars(cost_usd) + f" and {counted(unpriced, 'attempt')} of unknown cost" * bool(unpriced)]
