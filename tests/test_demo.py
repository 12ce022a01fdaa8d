import subprocess
import sys
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

DEMO = Path(__file__).parents[1] / "examples" / "digits.py"
STEPS = 450


def run_demo(logdir, *options):
    command = [sys.executable, DEMO, logdir, f"--steps={STEPS}", *options]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    events = EventAccumulator(str(logdir), size_guidance={"scalars": 0, "tensors": 0}).Reload()
    tags = events.Tags()
    found = {tag: [(e.step, e.value) for e in events.Scalars(tag)] for tag in tags["scalars"]}
    for tag in tags["tensors"]:
        found[tag] = [(e.step, e.tensor_proto.SerializeToString()) for e in events.Tensors(tag)]
    return printed, found


def test_tensorboard_reads_what_the_plain_run_logs(tmp_path):
    printed, traced = run_demo(tmp_path / "traced")
    _, plain = run_demo(tmp_path / "plain", "--plain")
    assert traced == plain
    assert len(traced) == 12
    assert [step for step, _ in traced["train/loss"]] == list(range(STEPS))
    assert [step for step, _ in traced["test/digits"]] == [0, 100, 200, 300, 400]
    assert traced["test/accuracy"][-1][1] > 0.9
    assert f"hits={STEPS - 3}, traces=3, plain_calls=0" in printed
    assert "while the model lives: 2" in printed
    assert "`del model`:     0" in printed


def test_importing_loads_no_framework():
    code = (
        "import sys, tracing; tracing.function(lambda: tracing.summary.scalar('x', 1, 0))();"
        "print(*{'torch', 'jax', 'tensorflow', 'tensorboard'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
