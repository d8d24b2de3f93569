"""Forwards the notices on the admin topic to chat and paging services."""
