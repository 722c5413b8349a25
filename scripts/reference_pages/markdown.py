"""Text as cells of a Markdown table."""


def row(*cells: str) -> str:
    return "| " + " | ".join(map(_cell, cells)) + " |"


def table(*headings: str) -> list[str]:
    """The lines that open a table."""
    return [row(*headings), "|---" * len(headings) + "|"]


def _cell(text: str) -> str:
    """Between backticks, only a bar needs escaping."""
    parts = " ".join(text.split()).replace("|", "\\|").split("`")
    parts[::2] = [part.replace("<", "\\<").replace("*", "\\*") for part in parts[::2]]
    return "`".join(parts)
