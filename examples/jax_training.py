"""Fit a sine wave with a small JAX network, and log it for TensorBoard.

python examples/jax_training.py runs/jax
tensorboard --logdir runs/jax
"""

import argparse

import jax
import jax.numpy as jnp

import tracing
from tracing import summary


def make_layer(key, inputs, outputs):
    """Draw a dense layer's first weights."""
    kernel = jax.random.normal(key, (inputs, outputs)) / inputs**0.5
    return {"kernel": kernel, "bias": jnp.zeros(outputs)}


def squared_error(params, x):
    """Return the mean squared distance between the network and the sine wave."""
    hidden = jnp.tanh(x @ params["hidden"]["kernel"] + params["hidden"]["bias"])
    predicted = hidden @ params["output"]["kernel"] + params["output"]["bias"]
    return jnp.mean((predicted - jnp.sin(x)) ** 2)


@jax.jit
def train_step(params, key, learning_rate):
    """Take one step of gradient descent on a new batch."""
    x = jax.random.uniform(key, (64, 1), minval=-3, maxval=3)
    loss, grads = jax.value_and_grad(squared_error)(params, x)
    return jax.tree.map(lambda p, g: p - learning_rate * g, params, grads), grads, loss


@tracing.function
def log(params, grads, metrics, step):
    """Log the metrics and the gradient's norm, and now and then the weights."""
    for name, value in metrics.items():
        summary.scalar(name, value, step)
    squares = sum(jnp.sum(g**2) for g in jax.tree.leaves(grads))
    summary.scalar("grad_norm", jnp.sqrt(squares), step)
    with summary.record_if(step % 50 == 0), summary.name_scope("weights"):
        for layer, arrays in params.items():
            for name, array in arrays.items():
                summary.histogram(f"{layer}/{name}", array, step)


def main():
    """Train. The compiled step computes, and the decorated function logs what it returns."""
    parser = argparse.ArgumentParser(description="Fit a sine wave with a small JAX network.")
    parser.add_argument("logdir", help="where to write the event files")
    parser.add_argument("--steps", type=int, default=500, help="how many batches to train on")
    args = parser.parse_args()

    key, first, second = jax.random.split(jax.random.key(0), 3)
    params = {"hidden": make_layer(first, 1, 16), "output": make_layer(second, 16, 1)}

    with summary.create_file_writer(args.logdir) as writer, writer.as_default():
        for step in range(args.steps):
            learning_rate = 0.05 * (1 - step / args.steps)
            params, grads, loss = train_step(params, jax.random.fold_in(key, step), learning_rate)
            log(params, grads, {"loss": loss, "learning_rate": learning_rate}, step)

    print(log.explain())


if __name__ == "__main__":
    main()
