from collections.abc import Hashable
from typing import Any, Self, final

from .traits import Traits

@final
class Shortcuts:
    def __new__(cls, traits: Traits) -> Self: ...
    def with_arrays(
        self, given: tuple[Any, ...], keywords: tuple[str, ...]
    ) -> tuple[Any, ...] | None: ...
    def fingerprint(self, given: tuple[Any, ...], keywords: tuple[str, ...]) -> Hashable: ...
