"""The base estimators: the steps of a fit, prediction, the decision rule and persistence."""
