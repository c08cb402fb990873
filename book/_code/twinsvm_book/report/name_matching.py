"""Resolve a notebook parameter to a column name or class label."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

from twinsvm.datasets._columns import normalize_spelling


def resolve_name(
    query: Any, names: Iterable[Any], parameter: str, *, allow_index: bool = False
) -> Any:
    """Return the one name that matches `query`. papermill passes 007 as 7, and 1.50 as 1.5."""
    names = list(names)
    matches = [name for name in names if str(name) == str(query)]
    matches = matches or [
        name for name in names if normalize_spelling(name) == normalize_spelling(query)
    ]
    if type(query) in (int, float):
        matches = matches or [name for name in names if _equals_number(name, query)]
    if not matches and allow_index and type(query) is int and -len(names) <= query < len(names):
        return names[query]
    if len(matches) > 1:
        raise ValueError(f"{parameter}: {query!r} matches all of {matches}. Pass one with -r.")
    if not matches:
        nearest = get_close_matches(str(query), [str(name) for name in names], n=10, cutoff=0)
        raise ValueError(f"{parameter}: there is no {query!r}. The nearest are {nearest}.")
    return matches[0]


def resolve_names(query: Any, names: Iterable[str], parameter: str) -> list[str]:
    """Resolve one name, a list of names, or a comma-separated string of names."""
    names = list(names)
    if isinstance(query, str) and normalize_spelling(query) not in map(normalize_spelling, names):
        query = query.split(",")
    if not isinstance(query, list | tuple):
        query = [] if query is None else [query]
    return [resolve_name(name, names, parameter) for name in query]


def format_names(names: Sequence[Any], conjunction: str = "and") -> str:
    """Format up to six quoted names as a phrase."""
    *others, final = [f"“{name}”" for name in names[:6]] + [f"{len(names) - 6:,} more"] * (
        len(names) > 6
    )
    return f"{', '.join(others)} {conjunction} {final}" if others else final


def _equals_number(name: Any, number: float) -> bool:
    try:
        return float(name) == number
    except ValueError:
        return False
