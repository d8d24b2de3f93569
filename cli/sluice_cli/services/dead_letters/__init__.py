"""Lists, exports, retries and discards the dead letters that the inspector has collected."""
