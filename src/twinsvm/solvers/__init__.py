"""Solvers: plain functions on arrays, which know nothing of estimators."""
