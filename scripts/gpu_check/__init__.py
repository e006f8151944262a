"""Checks vramtrace against a real GPU. To add a check, write a function in checks/ and list it there."""
