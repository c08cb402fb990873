"""Array types, compilation, threads, parameter declarations and input validation."""
