"""Makes requests to the API, and reads what its answers mean."""
