"""The Library page's parts."""
