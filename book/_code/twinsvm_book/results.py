"""Compute every result table in the book: python -m twinsvm_book.results --output DIRECTORY."""

import signal

from twinsvm.experiments import Cell
from twinsvm.experiments.__main__ import main
from twinsvm_book import ablations, alzheimers, best_case, extensions, gaps, sensitivity


def plan_side_studies() -> list[Cell]:
    """List the cells of every stored table except those of the three protocols."""
    return [
        *sensitivity.plan_sweep_cells(),
        *ablations.plan_ablation_cells(),
        *gaps.plan_gap_cells(),
        *best_case.plan_best_case_cells(),
        *alzheimers.plan_public_cells(),
        *(cell for name in extensions.STAGES for cell in extensions.plan_stage_cells(name)),
    ]


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    main(command="python -m twinsvm_book.results", get_extra_cells=plan_side_studies)
