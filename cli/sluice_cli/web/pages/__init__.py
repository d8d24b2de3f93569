"""Each module reads requests, calls services, and hands their values to templates."""
