"""One case in front of one person: what they see, and what they can do to it."""
