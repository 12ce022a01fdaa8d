"""The guards on what stands between calls: globals, classes and code."""
