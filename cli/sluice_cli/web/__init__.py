"""`sluice ui`: a web console over the same services as the commands. Start reading at app.py."""
