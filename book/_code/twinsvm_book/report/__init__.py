"""Code for the report notebook, which compares the models on a user's table."""
