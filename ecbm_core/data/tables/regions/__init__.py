"""The boxes and masks that a table's rows name."""
