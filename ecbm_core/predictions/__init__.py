"""What a project's model says of its cases. All of it can be deleted and made again."""
