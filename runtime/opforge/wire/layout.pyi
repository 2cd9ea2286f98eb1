from typing import Final

VERSION: Final[int]
PREFIX_SIZE: Final[int]
MAX_DEPTH: Final[int]
MAX_VALUES: Final[int]
MAX_SIZE: Final[int]

def read_prefix(prefix: bytes | bytearray | memoryview, max_size: int = ...) -> tuple[int, int]: ...
