"""One op's Cython source, and the names of the extensions built from it."""

import re
import sysconfig
from dataclasses import dataclass, field
from functools import cached_property

from opforge_gen.build.cache import key_of
from opforge_gen.build.foreign import Foreign

EXTENSION_SUFFIX: str = sysconfig.get_config_var("EXT_SUFFIX")
_EXTENSION_NAME = re.compile(r"(?P<op>[^.]+)\.(?P<digest>[0-9a-f]{12})\.[^.]+\..*so")
_POSITION_COMMENT = re.compile(r"^[ \t]*# .*\S:\d+.*\n", re.MULTILINE)


@dataclass(frozen=True)
class KernelModule:
    op: str
    source: str
    foreign: Foreign | None = field(default=None, hash=False)

    @cached_property
    def code(self) -> str:
        """The source without the comments that change when a definition merely moves."""
        if self.foreign:  # its own text may look like them, and tracebacks give its line numbers
            return self.source
        return without_positions(self.source)

    @cached_property
    def digest(self) -> str:
        return key_of(self.code)[:12]

    def extension_name(self, level: str) -> str:
        return f"{self.op}.{self.digest}.{level}{EXTENSION_SUFFIX}"


def without_positions(text: str) -> str:
    return _POSITION_COMMENT.sub("", text)


def origin_of(file_name: str) -> tuple[str, str] | None:
    """The op and digest in the name of an extension, for any level and any Python."""
    match = _EXTENSION_NAME.fullmatch(file_name)
    return (match["op"], match["digest"]) if match else None
