"""Images with many objects: which have been checked, and the search for objects in the others."""
