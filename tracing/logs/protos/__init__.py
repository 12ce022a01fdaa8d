"""The messages of event files, under our own names so that they load beside TensorBoard's."""
