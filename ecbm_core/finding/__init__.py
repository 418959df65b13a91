"""Finding objects in a picture, and its scale. Nothing here knows what the objects are."""
