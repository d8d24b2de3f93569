"""What the commands do, apart from how they show it.

A service returns values, raises `SluiceError` with a message for the user, and reports progress
through a callback (see `progress.py`). It never prints, prompts or exits, so any front end can
call it. A change that needs confirmation is two calls: one says what would happen, and one does it.
"""
