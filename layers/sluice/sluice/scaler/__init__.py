"""Scales an Auto Scaling group out with a queue's backlog, and in when the work is done."""
