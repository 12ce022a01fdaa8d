"""The protobuf messages that function types are stored as."""
