"""Event files and record files: writing them safely, and reading anyone's."""
