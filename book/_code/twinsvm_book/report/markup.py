"""HTML rendering. All input is escaped, so it is never interpreted as markup or MathJax."""

import html
import re
from collections.abc import Iterable

import pandas as pd

_MAX_VISIBLE_ITEMS = 12


class Html(str):
    """An HTML string with a rich notebook representation."""

    def _repr_html_(self) -> str:
        style = 'class="tex2jax_ignore mathjax_ignore" style="overflow-wrap: anywhere"'
        return f"<div {style}>{self}</div>"

    def __repr__(self) -> str:
        return "<part of the report>"


def escape_text(value: object) -> str:
    """Escape HTML, and wrap each MathJax delimiter in its own element so that none is paired."""
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(str(value)))


def render_paragraph(value: str, *, bold: bool = False) -> str:
    return (
        f"<p><strong>{escape_text(value)}</strong></p>" if bold else f"<p>{escape_text(value)}</p>"
    )


def render_list(items: Iterable[str]) -> str:
    """Render a list. Items after the first `_MAX_VISIBLE_ITEMS` are collapsed."""
    lines = [f"<li>{escape_text(item)}</li>" for item in items]
    head, tail = "".join(lines[:_MAX_VISIBLE_ITEMS]), lines[_MAX_VISIBLE_ITEMS:]
    collapsed = render_details(f"{len(tail):,} more", f"<ul>{''.join(tail)}</ul>") if tail else ""
    return f"<ul>{head}</ul>{collapsed}" if head else ""


def render_details(summary: str, markup: str) -> str:
    return f"<details><summary>{escape_text(summary)}</summary>{markup}</details>"


def render_table(frame: pd.DataFrame, index_header: str = "", caption: str = "") -> str:
    """Render `frame` with its index as the row headers."""

    def render_row(header: object, cells: Iterable[object], tag: str) -> str:
        rendered_cells = "".join(
            f'<{tag} style="text-align: right">{escape_text(cell)}</{tag}>' for cell in cells
        )
        return f'<tr><th style="text-align: left">{escape_text(header)}</th>{rendered_cells}</tr>'

    body = "".join(
        render_row(header, cells, "td") for header, *cells in frame.itertuples(name=None)
    )
    return (
        '<div style="display: inline-block; vertical-align: top; max-width: 100%; '
        'overflow-x: auto; overflow-wrap: normal; margin: 0 1.5em 1em 0">'
        + (f"<strong>{escape_text(caption)}</strong>" if caption else "")
        + '<table style="table-layout: auto; margin: 0">'
        f"<thead>{render_row(index_header, frame.columns, 'th')}</thead>"
        f"<tbody>{body}</tbody></table></div>"
    )
