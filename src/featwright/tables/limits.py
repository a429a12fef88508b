"""The most that a file may hold. Each is far above real use, and is checked before the work that it bounds."""

from featwright.errors import FileError

COLUMNS = 100_000
CELL_CHARACTERS = 10_000_000
JSON_LEVELS = 50
SHEET_CELLS = 100_000_000  # from A1 to the last used row and column, as the reader lays them all out
UNPACKED_BYTES = 250_000_000  # more is allowed up to UNPACKED_RATIO times the packed size
UNPACKED_RATIO = 200
SAVED_BYTES = 1_000_000_000  # a recipe, or any other file of a run
TOML_BYTES = 1_000_000


def check_columns(count: int) -> None:
    if count > COLUMNS:
        raise FileError(f"It has {count:,} columns, and the limit is {COLUMNS:,}.")


def check_unpacked(unpacked: int, packed: int) -> None:
    if unpacked > max(UNPACKED_BYTES, UNPACKED_RATIO * packed):
        raise FileError(
            f"It unpacks to more than {UNPACKED_RATIO} times its size, as no usual table does. "
            "If you trust it, unpack it or save it as CSV first."
        )
