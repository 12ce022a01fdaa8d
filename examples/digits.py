"""Train a small NumPy network on scikit-learn's digits, logging every step through one function.

Run it with `make demo`, or as `python examples/digits.py [LOGDIR] [--plain]`.
"""

import argparse
import shlex
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import tracing
from tracing import summary

BATCH = 64
REPORT_EVERY = 100


class Network:
    """A perceptron with one hidden layer, trained by gradient descent."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.learning_rate = 0.3
        self.weights = {
            "hidden": rng.normal(0, 0.15, (64, 48)),
            "output": rng.normal(0, 0.15, (48, 10)),
        }
        self.gradients: dict[str, np.ndarray] = {}

    def forward(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the hidden activations and the class probabilities."""
        hidden = np.maximum(images @ self.weights["hidden"], 0)
        logits = hidden @ self.weights["output"]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return hidden, odds / odds.sum(axis=1, keepdims=True)

    def train_step(self, images: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        """Learn from one batch, and return its loss and accuracy."""
        hidden, probabilities = self.forward(images)
        error = (probabilities - np.eye(10)[labels]) / len(labels)
        self.gradients = {
            "hidden": images.T @ (error @ self.weights["output"].T * (hidden > 0)),
            "output": hidden.T @ error,
        }
        for name, gradient in self.gradients.items():
            self.weights[name] -= self.learning_rate * gradient
        self.learning_rate *= 0.999
        return {
            "loss": float(-np.log(probabilities[np.arange(len(labels)), labels]).mean()),
            "accuracy": float((probabilities.argmax(axis=1) == labels).mean()),
        }


@tracing.function
def log(model: Network, metrics: dict[str, float], test: tuple, step: int) -> None:
    """Log scalars at every step, and a full report now and then."""
    for name, value in metrics.items():
        summary.scalar(f"train/{name}", value, step=step)
    summary.scalar("train/learning_rate", model.learning_rate, step=step)
    for name, gradient in model.gradients.items():
        summary.scalar(f"gradient_norm/{name}", np.linalg.norm(gradient), step=step)

    # When recording is off, a replay skips the work that feeds these summaries too.
    with summary.record_if(step % REPORT_EVERY == 0):
        images, labels = test
        guesses = model.forward(images)[1].argmax(axis=1)
        summary.scalar("test/accuracy", (guesses == labels).mean(), step=step)
        for name, weights in model.weights.items():
            summary.scalar(f"weight_norm/{name}", np.linalg.norm(weights), step=step)
            summary.histogram(f"weights/{name}", weights, step=step)
        strip = images[:8].reshape(8, 8, 8).transpose(1, 0, 2).reshape(8, 64)
        enlarged = strip.repeat(8, axis=0).repeat(8, axis=1)
        summary.image("test/digits", enlarged[None, :, :, None], step=step)
        summary.text(
            "test/labels_and_guesses", np.stack([labels, guesses])[:, :8].astype(str), step
        )


def main() -> None:
    """Train, then show what was traced."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logdir", nargs="?", default=time.strftime("runs/digits/%Y%m%d-%H%M%S"))
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--plain", action="store_true", help="call the undecorated function")
    options = parser.parse_args()
    log_step = log.python_function if options.plain else log

    images, labels = load_digits(return_X_y=True)
    images, test_images, labels, test_labels = train_test_split(images / 16, labels, random_state=0)
    rng = np.random.default_rng(0)
    model = Network(rng)
    with summary.create_file_writer(options.logdir) as writer, writer.as_default():
        for step in trange(options.steps, desc="training"):
            batch = rng.integers(len(labels), size=BATCH)
            metrics = model.train_step(images[batch], labels[batch])
            log_step(model, metrics, (test_images, test_labels), step)

    print(f"\n{log.explain()}\n")
    print(f"Cache entries while the model lives: {len(log.cache_entries())}")
    del model
    print(f"Cache entries after `del model`:     {len(log.cache_entries())}\n")
    command = [str(Path(sys.executable).with_name("tensorboard")), "--logdir", options.logdir]
    print(f"Open the run with:\n  {shlex.join(command)}")


if __name__ == "__main__":
    main()
