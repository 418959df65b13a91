"""Plan, show, apply: what adding some files would do, and undoing what it did."""
