"""Looks for a value among recent uploads, job keys and dead letters."""
