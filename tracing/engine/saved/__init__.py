"""Saved functions: traces as data, and an interpreter that knows only listed operations."""
