"""Adapters that implement the ports with boto3. They make calls, and decide nothing."""
