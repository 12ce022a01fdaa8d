import tempfile

from hypothesis import configuration

# Hypothesis keeps caches in the working directory unless it is told otherwise.
_home = tempfile.TemporaryDirectory(prefix="hypothesis-")
configuration.set_hypothesis_home_dir(_home.name)
