"""A replacement for `warnings.catch_warnings` that concurrent threads can use."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

_lock = Lock()
_saved_filters = ExitStack()
_entry_count = 0


@contextmanager
def suppress_warnings() -> Iterator[None]:
    """Ignore warnings. The first thread to enter saves the filters, and the last restores them."""
    global _entry_count
    with _lock:
        if _entry_count == 0:
            _saved_filters.enter_context(warnings.catch_warnings(action="ignore"))
        _entry_count += 1
    try:
        yield
    finally:
        with _lock:
            _entry_count -= 1
            if _entry_count == 0:
                _saved_filters.close()
