"""The accounts of a shared server, and what they sign in with."""
