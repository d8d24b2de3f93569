"""Stores the API's answers, for `keep_answers` (docs/answers.md)."""
