"""Stored secrets. Executors alone hold the key, and keep values out of all that is logged."""
