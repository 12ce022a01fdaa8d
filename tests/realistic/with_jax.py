"""Logging functions of JAX training loops."""

import dataclasses
import time
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import tracing
from tests.realistic.cases import case, floats
from tracing import summary


def array(rng, *shape):
    return jax.device_put(floats(rng, *shape))


def parameters(rng):
    return {"dense": {"kernel": array(rng, 4, 3), "bias": array(rng, 3)}, "scale": array(rng, 3)}


def cycle(make):
    """Return a function of the step that goes through a few values, since making one is slow."""
    values = [make() for _ in range(7)]
    return lambda step: values[step % len(values)]


@case
def device_metrics(decorate, rng):
    metrics = cycle(lambda: {"loss": array(rng, 2), "accuracy": array(rng, 2)})

    @decorate
    def log(metrics, step):
        means = jax.tree.map(lambda x: x.mean(), jax.device_get(metrics))
        for key, value in means.items():
            summary.scalar(f"train_{key}", value, step)

    return log, lambda step: (metrics(step), step)


@case
def global_norms(decorate, rng):
    trees = cycle(lambda: parameters(rng))

    def global_norm(tree):
        return jnp.sqrt(sum(jnp.sum(jnp.square(x)) for x in jax.tree_util.tree_leaves(tree)))

    @decorate
    def log(params, grads, step):
        summary.scalar("norm/params", global_norm(params), step)
        summary.scalar("norm/grads", global_norm(grads), step)

    return log, lambda step: (trees(step), trees(step + 3), step)


@case
def parameter_paths(decorate, rng):
    trees = cycle(lambda: parameters(rng))

    @decorate
    def log(params, step):
        leaves, _ = jax.tree_util.tree_flatten_with_path(params)
        for path, leaf in leaves:
            name = "/".join(str(part.key) for part in path)
            summary.scalar(f"rms/{name}", jnp.sqrt(jnp.mean(leaf**2)), step)
            with summary.record_if(step % 100 == 0):
                summary.histogram(f"params/{name}", np.asarray(leaf), step)

    return log, lambda step: (trees(step), step)


@case
def train_state(decorate, rng):
    @jax.tree_util.register_dataclass
    @dataclasses.dataclass(frozen=True)
    class TrainState:
        step: jax.Array
        params: dict

    trees = cycle(lambda: parameters(rng))

    def schedule(step):
        return 0.1 * jnp.minimum(step / 100, 0.5 * (1 + jnp.cos(jnp.pi * step / 1000)))

    @decorate
    def log(state, loss):
        step = int(state.step)
        summary.scalar("loss", float(loss), step)
        summary.scalar("learning_rate", schedule(step), step)
        summary.scalar("parameters", sum(x.size for x in jax.tree.leaves(state.params)), step)

    return log, lambda step: (TrainState(jax.device_put(step), trees(step)), array(rng))


@case
def stacked_history(decorate, rng):
    metrics = cycle(lambda: {"loss": array(rng), "accuracy": array(rng)})

    @decorate
    def log(history, step):
        stacked = jax.tree.map(lambda *xs: np.stack(xs), *history)
        results = {key: float(values.mean()) for key, values in stacked.items()}
        for key, value in results.items():
            summary.scalar(f"eval/{key}", value, step)
        return results

    return log, lambda step: ([metrics(step + i) for i in range(3)], step)


@case
def masked_tokens(decorate, rng):
    batches = cycle(lambda: (array(rng, 2, 5, 7), jnp.asarray(rng.integers(0, 7, (2, 5)))))

    @decorate
    def log(logits, targets, step):
        mask = targets != 0
        picked = jnp.take_along_axis(jax.nn.log_softmax(logits), targets[..., None], axis=-1)
        loss = -(picked.squeeze(-1) * mask).sum() / mask.sum()
        summary.scalar("lm/loss", loss, step)
        summary.scalar("lm/perplexity", jnp.clip(jnp.exp(loss), max=1e4), step)

    return log, lambda step: (*batches(step), step)


@case
def transitions(decorate, rng):
    class Transition(NamedTuple):
        reward: jax.Array
        done: jax.Array
        value: jax.Array

    batches = cycle(lambda: Transition(array(rng, 6), array(rng, 6) > 1, array(rng, 6)))

    @decorate
    def log(batch, update):
        for field, values in batch._asdict().items():
            summary.scalar(f"rollout/{field}", values.mean(), update)
        if batch.done.any():
            final = jnp.where(batch.done, batch.reward, 0).sum() / batch.done.sum()
            summary.scalar("rollout/final_reward", final, update)

    return log, lambda step: (batches(step), step)


@case
def steps_per_second(decorate, rng):
    class Progress:
        def __init__(self):
            self.last_time, self.last_step = time.time() - 1, -1

        @decorate
        def __call__(self, step, loss):
            now = time.time()
            rate = (step - self.last_step) / max(now - self.last_time, 1e-6)
            self.last_time, self.last_step = now, step
            summary.scalar("timing/steps_per_second", rate, step)
            summary.scalar("loss", loss.block_until_ready(), step)

    progress = Progress()
    return Progress.__call__, lambda step: (progress, step, array(rng))


@case
def wasserstein_critic(decorate, rng):
    scores = cycle(lambda: array(rng, 8))
    images = cycle(lambda: array(rng, 3, 4, 4, 1))
    step = tracing.Variable(0)

    @decorate
    def log(real, fake, samples):
        summary.scalar("critic/distance", jnp.mean(real) - jnp.mean(fake), step)
        with summary.record_if(step % 50 == 0):
            summary.image("samples", (jnp.tanh(samples) + 1) / 2, step, max_outputs=2)
        step.assign_add(1)

    return log, lambda i: (scores(i), scores(i + 1), images(i))


@case
def expert_load(decorate, rng):
    routers = cycle(lambda: {"block_0": array(rng, 8, 3), "block_1": array(rng, 8, 3)})

    @decorate
    def log(router_logits, step):
        for block, logits in router_logits.items():
            load = np.bincount(np.array(jnp.argmax(logits, axis=-1)), minlength=3) / len(logits)
            for expert, share in enumerate(load):
                summary.scalar(f"{block}/expert_{expert}", share, step)
            summary.scalar(f"{block}/imbalance", load.max() / load.mean(), step)

    return log, lambda step: (routers(step), step)


@case
def diffusion_quartiles(decorate, rng):
    batches = cycle(lambda: (array(rng, 32), jnp.asarray(rng.integers(0, 1000, 32))))

    @decorate
    def log(losses, timesteps, step):
        losses, timesteps = jax.device_get((losses, timesteps))
        summary.scalar("loss", losses.mean(), step)
        for quartile in range(4):
            chosen = timesteps // 250 == quartile
            if chosen.sum() > 0:
                summary.scalar(f"loss_q{quartile}", losses[chosen].mean(), step)

    return log, lambda step: (*batches(step), step)


@case
def update_size(decorate, rng):
    trees = cycle(lambda: parameters(rng))

    @decorate
    def log_tree(prefix, tree, step):
        for key, value in tree.items():
            if isinstance(value, dict):
                log_tree(f"{prefix}/{key}", value, step)
            else:
                summary.scalar(f"{prefix}/{key}", value, step)

    @decorate
    def log(params, averaged, step):
        gaps = jax.tree.map(lambda p, q: jnp.abs(p - q).max(), params, averaged)
        log_tree("ema_gap", gaps, step)

    return log, lambda step: (trees(step), trees(step + 1), step)
