"""The limit on how far a compressed file may expand."""

from vl_tasks._base.errors import UsageError

MAX_MEMBER_BYTES = 64 << 30
MAX_EXPANSION = 500
ALWAYS_ALLOWED_BYTES = 64 << 20


def check_expansion(label: str, size: int, packed_size: int, most: float = MAX_MEMBER_BYTES) -> None:
    """Raises `UsageError` if `size` is over `most`, or out of all proportion to `packed_size`."""
    if size > most or size > max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * packed_size):
        raise UsageError(
            f"{label} would unpack to {size:,} bytes, over the limit of {MAX_MEMBER_BYTES >> 30} GiB "
            f"or {MAX_EXPANSION} times its packed size. If that is right, unpack it yourself."
        )
