"""Finds what keeps a stack from working, and says how to fix it."""
