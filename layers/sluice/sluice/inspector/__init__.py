"""Collects dead letters, groups them, notifies the admins, and retries transient failures."""
