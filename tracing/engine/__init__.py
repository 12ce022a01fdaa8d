"""The recorder, the graph and its replay."""
