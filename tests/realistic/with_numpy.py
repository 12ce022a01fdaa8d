"""Logging functions over NumPy arrays and Python numbers."""

import dataclasses
import math
import time
from collections import defaultdict, deque

import numpy as np

from tests.realistic.cases import case, floats
from tracing import summary


@case
def metrics_dict(decorate, rng):
    @decorate
    def log_metrics(metrics, step, prefix="train"):
        for key, value in metrics.items():
            summary.scalar(f"{prefix}/{key}", value, step=step)

    def arguments(step):
        metrics = {"loss": rng.random(), "accuracy": rng.random(), "lr": 0.1 / (1 + step)}
        return metrics, step, "val" if step % 10 == 0 else "train"

    return log_metrics, arguments


@case
def classification(decorate, rng):
    @decorate
    def log_batch(logits, labels, step):
        shifted = logits - logits.max(axis=1, keepdims=True)
        log_probs = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
        loss = -log_probs[np.arange(len(labels)), labels].mean()
        accuracy = (logits.argmax(axis=1) == labels).mean()
        summary.scalar("loss", loss, step)
        summary.scalar("accuracy", 100.0 * accuracy, step)
        if step % 50 == 0:
            summary.histogram("confidence", np.exp(log_probs.max(axis=1)), step)
        return {"loss": float(loss), "accuracy": float(accuracy)}

    def arguments(step):
        size = 7 if step % 20 == 19 else 16
        return floats(rng, size, 5), rng.integers(0, 5, size), step

    return log_batch, arguments


@case
def per_class_scores(decorate, rng):
    classes = ["cat", "dog", "bird"]

    @decorate
    def log_scores(confusion, epoch):
        scores = []
        for i, label in enumerate(classes):
            hits = confusion[i, i]
            precision = hits / max(confusion[:, i].sum(), 1)
            recall = hits / max(confusion[i].sum(), 1)
            f1 = 2 * precision * recall / (precision + recall) if precision + recall > 0 else 0.0
            summary.scalar(f"precision/{label}", precision, epoch)
            summary.scalar(f"recall/{label}", recall, epoch)
            scores.append(f1)
        summary.scalar("macro_f1", sum(scores) / len(scores), epoch)

    return log_scores, lambda step: (rng.integers(0, 30, (3, 3)), step)


@case
def regression(decorate, rng):
    @decorate
    def log_errors(predicted, target, step):
        residual = predicted - target
        mse = np.mean(np.square(residual))
        with summary.name_scope("regression"):
            summary.scalar("rmse", math.sqrt(mse), step)
            summary.scalar("mae", np.abs(residual).mean(), step)
            summary.scalar("r2", 1 - mse / np.var(target), step)
            with summary.record_if(step % 25 == 0):
                summary.histogram("residuals", residual, step)

    return log_errors, lambda step: (floats(rng, 32), floats(rng, 32), step)


@case
def ppo_update(decorate, rng):
    start_time = time.time() - 1

    @decorate
    def log_update(values, returns, clipfracs, approx_kl, global_step):
        var_y = np.var(returns)
        explained_var = np.nan if var_y == 0 else 1 - np.var(returns - values) / var_y
        summary.scalar("losses/approx_kl", approx_kl.item(), global_step)
        summary.scalar("losses/clipfrac", np.mean(clipfracs), global_step)
        summary.scalar("losses/explained_variance", explained_var, global_step)
        summary.scalar("timing/SPS", int(global_step / (time.time() - start_time)), global_step)

    def arguments(step):
        clipfracs = rng.random(4).tolist()
        return floats(rng, 64), floats(rng, 64), clipfracs, floats(rng, 1)[0], step * 128

    return log_update, arguments


@case
def finished_episodes(decorate, rng):
    @decorate
    def log_episodes(infos, global_step):
        for info in infos:
            if "episode" in info:
                summary.scalar("charts/episodic_return", info["episode"]["r"], global_step)
                summary.scalar("charts/episodic_length", info["episode"]["l"], global_step)

    def info():
        done = rng.random() < 0.1
        return {"episode": {"r": rng.normal(), "l": int(rng.integers(200))}} if done else {}

    return log_episodes, lambda step: ([info() for _ in range(4)], step)


@case
def rollout_window(decorate, rng):
    class Agent:
        def __init__(self):
            self.episodes = deque(maxlen=20)
            self.num_timesteps = 0
            self.epsilon = 1.0

        @decorate
        def dump_logs(self):
            if len(self.episodes) > 0:
                rewards = [episode["r"] for episode in self.episodes]
                summary.scalar("rollout/ep_rew_mean", np.mean(rewards), self.num_timesteps)
                summary.scalar("rollout/ep_rew_max", max(rewards), self.num_timesteps)
            summary.scalar("rollout/exploration_rate", self.epsilon, self.num_timesteps)

    agent = Agent()

    def arguments(step):
        agent.num_timesteps += 4
        agent.epsilon = max(0.05, agent.epsilon * 0.99)
        if step % 3 == 2:
            agent.episodes.append({"r": rng.normal()})
        return (agent,)

    return Agent.dump_logs, arguments


@case
def running_average(decorate, rng):
    class Meter:
        def __init__(self):
            self.sum, self.count = 0.0, 0

        def update(self, value, n=1):
            self.sum += value * n
            self.count += n

        @property
        def average(self):
            return self.sum / self.count

    meter = Meter()

    @decorate
    def log_loss(loss, batch_size, step):
        meter.update(loss, batch_size)
        summary.scalar("loss/batch", loss, step)
        summary.scalar("loss/average", meter.average, step)

    return log_loss, lambda step: (rng.random(), 32, step)


@case
def best_so_far(decorate, rng):
    class Tracker:
        best = float("inf")
        patience = 0

        @decorate
        def on_validation_end(self, loss, epoch):
            summary.scalar("val/loss", loss, epoch)
            if loss < self.best:
                self.best = loss
                self.patience = 0
            else:
                self.patience += 1
            summary.scalar("val/best", self.best, epoch)
            return self.patience >= 10

    tracker = Tracker()
    return Tracker.on_validation_end, lambda step: (tracker, rng.random() + 9 / (1 + step), step)


@case
def nested_results(decorate, rng):
    def write(results, step, path):
        for key, value in sorted(results.items()):
            if isinstance(value, dict):
                write(value, step, [*path, key])
            elif isinstance(value, int | float):
                summary.scalar("/".join([*path, key]), value, step)
            elif isinstance(value, np.ndarray) and value.size > 1:
                summary.histogram("/".join([*path, key]), value, step)

    @decorate
    def log_results(results, step):
        write(results, step, ["tune"])

    def arguments(step):
        learner = {"policy_loss": rng.normal(), "kl": rng.random(), "td_error": floats(rng, 16)}
        return {"iteration": step, "host": "worker", "info": {"learner": learner}}, step

    return log_results, arguments


@case
def replay_buffer(decorate, rng):
    @dataclasses.dataclass
    class Buffer:
        rewards: np.ndarray
        priorities: np.ndarray
        size: int = 0

    buffer = Buffer(np.zeros(256), np.zeros(256))

    @decorate
    def log_buffer(buffer, step):
        if buffer.size < 10:
            return
        priorities = buffer.priorities[: buffer.size]
        summary.scalar("buffer/fill", buffer.size / len(buffer.rewards), step)
        summary.scalar("buffer/reward", buffer.rewards[: buffer.size].mean(), step)
        for q in (50, 95):
            summary.scalar(f"buffer/priority_p{q}", np.percentile(priorities, q), step)

    def arguments(step):
        buffer.rewards[step % 256], buffer.priorities[step % 256] = rng.random(2)
        buffer.size = min(step + 1, 256)
        return buffer, step

    return log_buffer, arguments


@case
def console_and_board(decorate, rng):
    @decorate
    def report(epoch, step, loss, accuracy):
        summary.scalar("train/loss", loss, step)
        summary.scalar("train/accuracy", accuracy, step)
        if step % 100 == 0:
            print(f"epoch {epoch} step {step}: loss {loss:.4f}, accuracy {accuracy:.1%}")

    return report, lambda step: (step // 200, step, rng.random(), rng.random())


@case
def accumulated_means(decorate, rng):
    class Logger:
        def __init__(self):
            self.values = defaultdict(list)

        @decorate
        def log(self, metrics, step):
            for key, value in metrics.items():
                self.values[key].append(value)
            if step % 20 == 19:
                for key, values in self.values.items():
                    summary.scalar(key, np.mean(values), step)
                self.values.clear()

    logger = Logger()
    return Logger.log, lambda step: (logger, {"loss": rng.random(), "q": rng.normal()}, step)


@case
def sample_grid(decorate, rng):
    def tile(images, columns):
        n, height, width, channels = images.shape
        grid = images.reshape(n // columns, columns, height, width, channels).swapaxes(1, 2)
        return grid.reshape(n // columns * height, columns * width, channels)

    @decorate
    def log_samples(samples, d_loss, g_loss, step):
        summary.scalar("gan/d_loss", d_loss, step)
        summary.scalar("gan/g_loss", g_loss, step)
        if step % 100 == 0:
            pixels = np.clip((samples + 1) * 127.5, 0, 255).astype(np.uint8)
            summary.image("gan/samples", tile(pixels, 2)[np.newaxis], step)

    return log_samples, lambda step: (floats(rng, 4, 6, 6, 3), rng.random(), rng.random(), step)
