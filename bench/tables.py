"""Markdown tables, as the docs hold them."""


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |", flush=True)


def format_mebibytes(size_bytes: float | None) -> str:
    return "-" if size_bytes is None else f"{size_bytes / 2**20:.2f}"


def format_failure(message: str, width: int) -> list[str]:
    """Return `width` cells, of which the first has the message's first line."""
    return [f"fails: {message.splitlines()[0].rstrip(':')}", *[""] * (width - 1)]
