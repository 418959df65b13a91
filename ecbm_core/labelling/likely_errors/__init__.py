"""The labels that are likeliest to be wrong, and how many wrong ones are probably left."""
