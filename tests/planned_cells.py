"""The cells of the stored tables, planned once for all test modules."""

from functools import cache

from twinsvm.experiments import plan
from twinsvm_book.results import plan_side_studies

get_main_cells = cache(plan)
get_side_cells = cache(plan_side_studies)
