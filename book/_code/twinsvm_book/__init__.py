"""Code that serves the book's chapters, and is too long for their cells."""
