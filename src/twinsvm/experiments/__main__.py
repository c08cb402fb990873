"""Run the studies, or a subset: python -m twinsvm.experiments --output DIRECTORY."""

import argparse
import signal
import sys
from collections.abc import Callable, Sequence

from twinsvm.experiments import Cell, plan, run


def _build_parser(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        command,
        description="Compute the cells missing from the output directory. An interrupted run "
        "resumes. Each filter takes comma-separated values and defaults to all values.",
    )
    add = parser.add_argument
    add("--output", required=True, metavar="DIRECTORY", help="where the tables are written")
    add("--study", help="gbtsvm, ifutsvm")
    add("--protocol", help="replay, paper, fair")
    add("--datasets", help="bundled names, or files")
    add("--models", help="names as in the results, or module:Class")
    add("--kernel", help="linear, rbf")
    add("--noise", help="percentages of flipped labels")
    add("--seed", type=int, default=0, help="the seed of the first split (default: 0)")
    add(
        "--file",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "PATH"),
        help="the file of a dataset that is not shipped",
    )
    add("--n-jobs", type=int, default=1, help="worker processes, or -1 for all cores (default: 1)")
    add("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")
    add("--again", action="store_true", help="also recompute the stored cells")
    return parser


def main(
    arguments: Sequence[str] | None = None,
    command: str = "python -m twinsvm.experiments",
    get_extra_cells: Callable[[], list[Cell]] = list,
) -> None:
    """Exit with 1 if a cell failed, with 2 on bad input and with 130 if interrupted.

    The result of `get_extra_cells` runs too, unless an option filters the studies.
    """
    parser = _build_parser(command)
    selection = vars(parser.parse_args(arguments))
    run_options = {name: selection.pop(name) for name in ("output", "n_jobs", "scheduler", "again")}
    try:
        cells = plan(files=dict(selection.pop("file")), **selection)
        cells += [] if any(selection.values()) else get_extra_cells()
        rows = run(cells, keep_failed=True, **run_options)
    except (ValueError, OSError) as error:
        parser.exit(2, f"{error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "Stopped. The finished cells are saved, and the next run resumes.\n")
    errors = rows["error"][rows["error"] != ""].value_counts()
    print(f"{len(rows) - errors.sum():,} of {len(rows):,} cells are in {run_options['output']}.")
    if len(errors):
        sys.exit("\n".join(f"{count} failed with {message}" for message, count in errors.items()))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    main()
