"""Helpers for the tests of saved functions."""

import contextvars
import hashlib
import json
import tempfile

from tracing import logs, summary
from tracing.engine.saved import files
from tracing.engine.saved.protos import saved_function_pb2 as pb


def outcome(call):
    """Make a call under a new writer, and return its result and each (step, value) written."""

    def run():
        with tempfile.TemporaryDirectory() as folder:
            with summary.create_file_writer(folder) as writer, writer.as_default():
                result = call()
            events = list(logs.read_events(folder))
        return result, [(e.step, v.SerializeToString()) for e in events for v in e.summary.value]

    return contextvars.copy_context().run(run)


def stored_proto(directory):
    return pb.SavedFunction.FromString(files.read(directory).function)


def forge(directory, data, name="function.pb"):
    """Replace the function's file and recompute the checksums, as a deliberate editor would."""
    manifest = json.loads((directory / "manifest.json").read_text())
    (directory / manifest["folder"] / name).write_bytes(data)
    digests = manifest["sha256"] | {name: hashlib.sha256(data).hexdigest()}
    (directory / "manifest.json").write_bytes(files._manifest(manifest["folder"], digests))
