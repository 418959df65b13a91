"""Signing in to a shared server by a link, over HTTPS."""
