"""Levenshtein's distance between two texts."""


def edit_distance(first: str, second: str) -> int:
    """The fewest characters to insert, delete or replace so that one text becomes the other."""
    above = list(range(len(second) + 1))
    for row, own in enumerate(first, 1):
        current = [row]
        for column, other in enumerate(second):
            current.append(min(above[column] + (own != other), above[column + 1] + 1, current[column] + 1))
        above = current
    return above[-1]
