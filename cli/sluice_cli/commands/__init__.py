"""Reads a command's options, calls a service, and prints what it returns.

Each command imports its service inside its function. Services import boto3, which would make
`sluice --help` several times slower.
"""
