"""The estimators. Each builds rows from a `Task`, and states its problems on them."""
