"""The readers of formats that hold slices and channels."""
