"""The names with which to write a model outside the package."""

from twinsvm.engine.base import Classes
from twinsvm.engine.task import Task
from twinsvm.engine.twin_planes import TwinClassifier, TwinProblems
from twinsvm.solvers.factorization import FactoredPlane
from twinsvm.solvers.problem import Hinge, Plane, PlaneFit, Rows
from twinsvm.utils.parameters import (
    NOT_NEGATIVE,
    POSITIVE,
    Cost,
    Parameter,
    Ridge,
    between,
    estimator,
    one_of,
    whole_number,
)

__all__ = [
    "NOT_NEGATIVE",
    "POSITIVE",
    "Classes",
    "Cost",
    "FactoredPlane",
    "Hinge",
    "Parameter",
    "Plane",
    "PlaneFit",
    "Ridge",
    "Rows",
    "Task",
    "TwinClassifier",
    "TwinProblems",
    "between",
    "estimator",
    "one_of",
    "whole_number",
]
