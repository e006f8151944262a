"""The places from which a job takes its settings, and how to write to each. settings.py puts them in order."""
