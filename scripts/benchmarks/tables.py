"""Markdown tables, printed a row at a time."""


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:.2f}×"
