"""Reads uploads from the inbox, and splits files into rows."""
