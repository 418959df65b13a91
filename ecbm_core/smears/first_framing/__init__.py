"""How models that name `blood-smear` frame a cell: by rules that measure each picture by itself.

Such models are stored in people's projects and libraries, so nothing here may change.
"""
