"""Settings that count something."""

from topicsim.data import check_integer

# Draws of landmarks are counted in 64-bit integers.
MOST_LANDMARKS = 10**18
MOST_DRAWS = 10**7


def counted(value: object, name: str, minimum: int, most: int) -> int:
    """`most` is about where the check would take hours, or more memory than a machine has."""
    if (count := check_integer(value, name, minimum)) > most:
        raise ValueError(f"{name} is too large to run: it can be at most {most:,}")
    return count
