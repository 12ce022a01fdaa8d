import os
import subprocess
import sys
from pathlib import Path

PROGRAM = """
import tracing

@tracing.function
def log(loss: float, *, step: int) -> bool:
    return True

class Trainer:
    @tracing.function(strict=True)
    def log(self, loss: float) -> int:
        return 1

wrote: bool = log(0.5, step=1)
count: int = Trainer().log(0.5) + log.cache_info().hits
log("half", step=1)  # wrong
Trainer().log()  # wrong
text: str = log(0.5, step=1)  # wrong
"""


def test_a_type_checker_sees_the_decorated_signature(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    config = "[mypy]\nfollow_imports = silent\n[mypy-torch.*,jax.*,pandas.*,lightning.*]\n"
    (tmp_path / "mypy.ini").write_text(config + "follow_imports = skip\n")
    env = {**os.environ, "MYPYPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-m", "mypy", "program.py"]
    printed = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout
    found = [int(line.split(":")[1]) for line in printed.splitlines() if ": error:" in line]
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert found == [number for number, line in lines if line.endswith("# wrong")], printed
