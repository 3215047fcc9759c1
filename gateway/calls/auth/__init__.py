"""Credentials: which to send, and how to obtain them."""
