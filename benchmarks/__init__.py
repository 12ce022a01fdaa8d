"""Our speed and memory beside the peers', measured in one run. See `harness`."""
