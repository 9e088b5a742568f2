"""How large a corpus may be. Each limit is checked before the memory for it is taken."""

FILE_BYTES = 2**30  # after unpacking; for a folder, all its files together
EXPANSION = 200  # of a gzip file; prose gives about 3
EXPANSION_FREE_BYTES = 2**25  # up to here any ratio passes
FIELD_CHARACTERS = 2**24  # also of a line, and of a file in a folder
LINES = 50_000_000
DOCUMENTS = 10_000_000
DOCUMENT_WORDS = 10_000_000
VOCABULARY = 5_000_000
ENTRIES = LINES
COLUMNS = 10_000
NESTING = 100


def check(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise ValueError(f"too many {what}: the limit is {limit:,}")
