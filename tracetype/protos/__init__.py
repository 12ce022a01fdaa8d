"""The protobuf messages that types are stored as."""
