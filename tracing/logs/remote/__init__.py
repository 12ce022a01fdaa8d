"""Log directories at a URL, through fsspec."""
