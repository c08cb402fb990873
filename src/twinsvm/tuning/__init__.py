"""The statistical steps of TSVMCV, as functions on arrays."""
