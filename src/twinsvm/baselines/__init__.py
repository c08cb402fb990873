"""The baselines of the two papers, and two more that are common in the literature."""

from twinsvm.baselines.least_squares import IFWLSTSVM, LSTSVM
from twinsvm.baselines.one_plane import IFUSVM, SVM
from twinsvm.baselines.two_planes import CGFTSVMID, RUTSVMCIL, PinTSVM

__all__ = ["CGFTSVMID", "IFUSVM", "IFWLSTSVM", "LSTSVM", "RUTSVMCIL", "SVM", "PinTSVM"]
