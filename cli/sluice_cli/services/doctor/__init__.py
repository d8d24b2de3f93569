"""`sluice doctor`: finds why nothing is happening, and says how to fix it."""
