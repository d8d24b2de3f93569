"""Notifies the admins when a queue has no consumer, is stuck, or keeps growing."""
