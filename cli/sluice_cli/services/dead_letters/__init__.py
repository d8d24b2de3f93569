"""`sluice dlq`: the dead letters that the inspector has collected."""
