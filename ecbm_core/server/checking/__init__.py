"""The routes with which people check labels that they already have."""
