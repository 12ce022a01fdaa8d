import contextlib
import os
import re
import signal
import subprocess
import sys

from tests.tracing.logs.support import wait_for

LOADERS = {"rust": "true", "python": "false"}


@contextlib.contextmanager
def tensorboard(logdir, scratch, loader):
    """Run a real TensorBoard on loopback, and give its address."""

    def address():
        return re.search(r"http://127\.0\.0\.1:\d+(?=/)", (scratch / "output").read_text())

    command = [sys.executable, "-m", "tensorboard.main", f"--logdir={logdir}"]
    command += ["--host=127.0.0.1", "--port=0", f"--load_fast={LOADERS[loader]}"]
    environment = {**os.environ, "TMPDIR": str(scratch), "NO_GCE_CHECK": "true"}
    with open(scratch / "output", "w") as output:
        server = subprocess.Popen(
            command, stdout=output, stderr=output, env=environment, start_new_session=True
        )
    try:
        wait_for(address)
        yield address()[0]
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
