"""One frozen file for each earlier format, which brings it to the next."""
