"""The loggers and callbacks of PyTorch training libraries, on the drop-in `SummaryWriter`."""

import dataclasses
import datetime
import functools
import io
import math
import numbers
from argparse import Namespace
from collections import OrderedDict, defaultdict, deque
from collections.abc import Mapping

import numpy as np
import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from tests.realistic.cases import case, console
from tests.realistic.with_torch import loss_of, small_model, tensor, train


def progress_bar():
    """Return a bar on the first line. A second one would go below, and move the cursor to draw."""
    return tqdm(total=1000, file=io.StringIO(), position=0)


class Meter:
    def __init__(self, name="", spec=":f"):
        self.name, self.spec = name, spec
        self.val = self.avg = self.sum = self.count = 0

    def update(self, value, n=1):
        self.val = value
        self.sum += value * n
        self.count += n
        self.avg = self.sum / self.count

    def __str__(self):
        template = "{name} {val" + self.spec + "} ({avg" + self.spec + "})"
        return template.format(**self.__dict__)


def sgd():
    return torch.optim.SGD(small_model().parameters(), lr=0.1)


@case
def callback_on_log(decorate, rng, writer):
    """As in transformers: keys are renamed, classes are checked, and each call flushes."""

    @dataclasses.dataclass
    class State:
        global_step: int = 0
        is_main: bool = True

    def sectioned(logs):
        renamed = {}
        for key, value in logs.items():
            if key.startswith("eval_"):
                renamed["eval/" + key[len("eval_") :]] = value
            else:
                renamed["train/" + key] = value
        return renamed

    class Callback:
        def __init__(self):
            self.board, self.logger = writer, console()

        @decorate
        def on_log(self, args, state, logs=None, **kwargs):
            if not state.is_main or self.board is None:
                return
            for key, value in sectioned(logs).items():
                if isinstance(value, (int, float)):
                    self.board.add_scalar(key, value, state.global_step)
                else:
                    self.logger.warning(f"{key} is a {type(value)}, so {value} is left out")
            self.board.flush()

    callback, state, args = Callback(), State(), Namespace(logging_steps=1)

    def arguments(step):
        state.global_step = step
        names = ["eval_loss", "eval_f1"] if step % 20 == 19 else ["loss", "grad_norm", "lr"]
        return callback, args, state, {name: rng.random() for name in [*names, "epoch"]}

    return Callback.on_log, arguments


@case
def trainer_history(decorate, rng, writer):
    """As in transformers: a running loss is averaged and zeroed, and every report is kept."""

    class Trainer:
        def __init__(self):
            self.history, self.last_logged, self.total = [], -1, 0.0
            self.optimizer = sgd()

        @decorate
        def report(self, running, grad_norm, step):
            loss = running.mean().item()
            running -= running
            logs = {"loss": round(loss / (step - self.last_logged), 4)}
            if grad_norm is not None:
                is_tensor = isinstance(grad_norm, torch.Tensor)
                logs["grad_norm"] = grad_norm.item() if is_tensor else grad_norm
            logs["learning_rate"] = self.optimizer.param_groups[0]["lr"]
            self.total += loss
            self.last_logged = step
            self.history.append({**logs, "step": step})
            for key, value in logs.items():
                writer.add_scalar(f"train/{key}", value, step)
            print(logs)

    trainer, running = Trainer(), torch.tensor(0.0)
    return Trainer.report, lambda i: (trainer, running.add_(rng.random()), tensor(rng, 1)[0], i)


@case
def rank_zero_logger(decorate, rng, writer):
    """As in Lightning: a rank check in a decorator, a property, and a `try` around each write."""

    def main_only(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            if getattr(main_only, "rank", None) == 0:
                return function(*args, **kwargs)

        return wrapper

    main_only.rank = 0

    class Logger:
        JOIN = "-"

        def __init__(self):
            self._board, self._prefix = writer, "fit"

        @property
        @main_only
        def experiment(self):
            return self._board

        @decorate
        @main_only
        def log_metrics(self, metrics, step=None):
            assert main_only.rank == 0, "only the first rank logs"
            metrics = {f"{self._prefix}{self.JOIN}{k}": v for k, v in metrics.items()}
            for name, value in metrics.items():
                value = value.item() if isinstance(value, torch.Tensor) else value
                try:
                    self.experiment.add_scalar(name, value, step)
                except Exception as error:
                    raise ValueError(f"{value} cannot be logged") from error

    logger = Logger()
    return Logger.log_metrics, lambda step: (
        logger,
        {"loss": loss_of(rng), "acc": tensor(rng, 1)[0], "epoch": step // 100},
        step,
    )


@case
def norms_by_name(decorate, rng, writer):
    """As in Lightning's gradient norms."""
    model = small_model()

    @decorate
    def log(module, order, step):
        order = float(order)
        if order <= 0:
            raise ValueError(f"The order must be positive, not {order}")
        norms = {
            f"grad_{order}_norm/{name}": p.grad.data.norm(order)
            for name, p in module.named_parameters()
            if p.grad is not None
        }
        if norms:
            norms[f"grad_{order}_norm_total"] = torch.tensor(list(norms.values())).norm(order)
        for name, norm in norms.items():
            writer.add_scalar(name, norm, step)

    return log, lambda step: (train(model, rng), 2, step)


@case
def rate_monitor(decorate, rng, writer):
    """As in Lightning's monitor of learning rates."""

    class Monitor:
        def __init__(self):
            self.rates, self.momenta = defaultdict(list), {}

        @decorate
        def on_batch_start(self, optimizers, step):
            stats = {}
            for optimizer in optimizers:
                name = "lr-" + optimizer.__class__.__name__
                has_betas = "betas" in optimizer.defaults
                for i, group in enumerate(optimizer.param_groups):
                    key = f"{name}/{group.get('name', f'pg{i + 1}')}"
                    self.rates[key].append(group["lr"])
                    momentum = group["betas"][0] if has_betas else group.get("momentum", 0)
                    self.momenta[key] = momentum
                    stats.update({key: group["lr"], f"{key}-momentum": momentum})
            for key, value in stats.items():
                writer.add_scalar(key, value, step)

    monitor, optimizers = Monitor(), [sgd(), torch.optim.Adam(small_model().parameters())]

    def arguments(step):
        optimizers[0].param_groups[0]["lr"] *= 0.99
        return monitor, optimizers, step

    return Monitor.on_batch_start, arguments


@case
def tracker(decorate, rng, writer):
    """As in accelerate: one method for numbers and text, with keywords passed on."""
    logger = console()

    @decorate
    def log(values, step=None, **kwargs):
        for key, value in values.items():
            if isinstance(value, (int, float)):
                writer.add_scalar(key, value, global_step=step, **kwargs)
            elif isinstance(value, str):
                writer.add_text(key, value, global_step=step, **kwargs)
        writer.flush()
        logger.debug("Logged to TensorBoard")

    return log, lambda i: ({"loss": rng.random(), "epoch": i // 50, "phase": "train"}, i)


@case
def progress_meters(decorate, rng, writer):
    """As in PyTorch's ImageNet example: meters that format themselves."""
    meters = [Meter("Loss", ":.4e"), Meter("Acc@1", ":6.2f")]
    counter = "[{:4d}/1000]"

    @decorate
    def log(loss, output, target, step):
        meters[0].update(loss.item(), output.size(0))
        meters[1].update(output.argmax(1).eq(target).float().mean() * 100, output.size(0))
        for meter in meters:
            writer.add_scalar(meter.name, meter.val, step)
        if step % 10 == 0:
            print("\t".join(["Train: " + counter.format(step)] + [str(m) for m in meters]))

    return log, lambda step: (loss_of(rng), tensor(rng, 8, 5), torch.randint(5, (8,)), step)


@case
def epoch_line(decorate, rng, writer):
    """As in timm: a long line for the logger, and a row of results."""
    logger, optimizer, loader = console(), sgd(), DataLoader(range(400), batch_size=4)
    losses, seconds = Meter(), Meter()

    @decorate
    def log(loss, elapsed, batch, step):
        losses.update(loss.item(), batch.size(0))
        seconds.update(elapsed)
        rates = [group["lr"] for group in optimizer.param_groups]
        rate = sum(rates) / len(rates)
        epoch, index = divmod(step, len(loader))
        logger.info(
            f"Train: {epoch} [{index:>4d}/{len(loader)} ({100.0 * index / len(loader):>3.0f}%)] "
            f"Loss: {losses.val:#.3g} ({losses.avg:#.3g}) "
            f"Time: {seconds.val:.3f}s, {batch.size(0) / seconds.val:>7.2f}/s LR: {rate:.3e}"
        )
        row = OrderedDict(epoch=epoch)
        row.update([("train_" + k, v) for k, v in {"loss": losses.avg, "lr": rate}.items()])
        for key, value in row.items():
            writer.add_scalar(key, value, step)

    return log, lambda step: (loss_of(rng), 0.1 + rng.random(), tensor(rng, 4, 3), step)


@case
def metric_logger(decorate, rng, writer):
    """As in torchvision's references: windows of values, made on demand."""

    class Smoothed:
        def __init__(self):
            self.window, self.total, self.count = deque(maxlen=8), 0.0, 0

        def update(self, value):
            self.window.append(value)
            self.count += 1
            self.total += value

        @property
        def median(self):
            return torch.tensor(list(self.window)).median().item()

        def __str__(self):
            return f"{self.median:.4f} ({self.total / self.count:.4f})"

    class Metrics:
        def __init__(self):
            self.meters = defaultdict(Smoothed)

        def update(self, **values):
            for name, value in values.items():
                value = value.item() if isinstance(value, torch.Tensor) else value
                assert isinstance(value, (float, int))
                self.meters[name].update(value)

        def __getattr__(self, name):
            if name in self.meters:
                return self.meters[name]
            raise AttributeError(name)

        def __str__(self):
            return "  ".join(f"{name}: {meter!s}" for name, meter in self.meters.items())

    metrics = Metrics()

    @decorate
    def log(losses, elapsed, step):
        metrics.update(loss=sum(loss for loss in losses.values()), **losses)
        writer.add_scalar("loss", metrics.loss.median, step)
        if step % 10 == 0:
            eta = str(datetime.timedelta(seconds=int(elapsed * (1000 - step))))
            print("  ".join([f"[{step}/1000]", f"eta: {eta}", str(metrics)]))

    return log, lambda i: ({"box": loss_of(rng), "mask": loss_of(rng)}, rng.random(), i)


@case
def flops_line(decorate, rng, writer):
    """As in nanoGPT."""
    config, state = Namespace(layers=12, heads=12, width=768, block=1024), {"mfu": -1.0}
    model = small_model()

    def utilisation(seconds):
        size = sum(p.numel() for p in model.parameters())
        per_token = 6 * size + 12 * config.layers * config.width * config.block
        return per_token * config.block / seconds / 312e12

    @decorate
    def log(loss, seconds, step):
        value = loss.item() * 4
        if step >= 5:
            mfu = utilisation(seconds)
            state["mfu"] = mfu if state["mfu"] == -1.0 else 0.9 * state["mfu"] + 0.1 * mfu
        print(f"iter {step}: loss {value:.4f}, {seconds * 1000:.2f}ms, mfu {state['mfu']:.2%}")
        writer.add_scalar("loss", value, step)
        writer.add_scalar("mfu", state["mfu"] * 100, step)

    return log, lambda step: (loss_of(rng), 0.1 + rng.random(), step)


@case
def interval_totals(decorate, rng, writer):
    """As in Megatron: totals in a dict of the caller's, and a line that is built piece by piece."""
    args, totals = Namespace(interval=10, iterations=1000, batch=256), {}

    @decorate
    def log(losses, totals, rate, scale, skipped, step):
        totals["skipped"] = totals.get("skipped", 0) + skipped
        for key in losses:
            totals[key] = totals.get(key, torch.tensor([0.0])) + losses[key]
            writer.add_scalar(key, losses[key], step)
            writer.add_scalar(key + " vs samples", losses[key], step * args.batch)
        writer.add_scalar("learning-rate", rate, step)
        writer.add_scalar("loss-scale", scale, step)
        if step % args.interval == 0:
            line = f" iteration {step:8d}/{args.iterations:8d} |"
            line += f" learning rate: {rate:.6E} |"
            for key in totals:
                if key not in ["skipped"]:
                    average = totals[key].item() / float(max(1, args.interval))
                    if average > 0.0:
                        line += f" {key}: {average:.6E} |"
                    totals[key] = torch.tensor([0.0])
            line += " skipped: {:3d} |".format(totals["skipped"])
            totals["skipped"] = 0
            print(line, flush=True)

    return log, lambda i: ({"lm loss": loss_of(rng).detach()}, totals, 1 / (i + 1), 4096.0, 0, i)


@case
def bar_description(decorate, rng, writer):
    """As in YOLO's trainers: mean losses in a tensor, shown on a bar through `%`."""
    bar, state = progress_bar(), Namespace(mean=torch.zeros(3))

    @decorate
    def log(items, images, step):
        state.mean = (state.mean * step + items) / (step + 1)
        memory = f"{torch.cuda.memory_reserved() / 1e9 if torch.cuda.is_available() else 0:.3g}G"
        bar.set_description(
            ("%11s" * 2 + "%11.4g" * 4)
            % (f"{step // 100}/9", memory, *state.mean, images.shape[-1])
        )
        for name, value in zip(("box", "obj", "cls"), state.mean.tolist(), strict=True):
            writer.add_scalar(f"train/{name}_loss", value, step)
        return bar.desc if step % 100 == 99 else None

    return log, lambda step: (tensor(rng, 3).abs(), tensor(rng, 1, 3, 4, 4), step)


@case
def bar_postfix(decorate, rng, writer):
    """As in diffusers' examples: the bar advances, and shows what is logged."""
    bar = progress_bar()
    schedule = torch.optim.lr_scheduler.ConstantLR(sgd())

    @decorate
    def log(loss, step):
        bar.update(1)
        logs = {"loss": loss.detach().item(), "lr": schedule.get_last_lr()[0], "step": step}
        bar.set_postfix(**logs)
        for key, value in logs.items():
            writer.add_scalar(key, value, step)

    return log, lambda step: (loss_of(rng), step)


@case
def output_handler(decorate, rng, writer):
    """As in Ignite: metrics of any shape are flattened, by their abstract classes."""

    def flattened(prefix, value):
        if isinstance(value, Mapping):
            for key, item in value.items():
                yield from flattened((*prefix, key), item)
        elif isinstance(value, numbers.Number):
            yield prefix, value
        elif isinstance(value, torch.Tensor) and value.ndimension() == 0:
            yield prefix, value.item()
        elif isinstance(value, torch.Tensor) and value.ndimension() == 1:
            for i, item in enumerate(value):
                yield (*prefix, str(i)), item.item()

    @decorate
    def log(engine):
        for path, value in flattened(("training",), engine.state.metrics):
            writer.add_scalar("/".join(path), value, engine.state.iteration)

    class Engine:
        state = Namespace()

    engine = Engine()

    def arguments(step):
        engine.state.iteration = step
        engine.state.metrics = {
            "nll": rng.random(),
            "iou": tensor(rng, 3),
            "f": {"1": loss_of(rng)},
        }
        return (engine,)

    return log, arguments


@case
def event_storage(decorate, rng, writer):
    """As in detectron2: losses are checked, stored with their step, and written if they are new."""

    class Storage:
        def __init__(self):
            self.latest, self.iteration, self.written = {}, 0, -1

        def put(self, name, value):
            self.latest[name] = (float(value), self.iteration)

    storage = Storage()

    @decorate
    def log(losses, data_time):
        metrics = {k: v.detach().cpu().item() for k, v in losses.items()}
        total = sum(metrics.values())
        if not math.isfinite(total):
            raise FloatingPointError(f"The loss is {total} at {storage.iteration}: {metrics}")
        for name, value in {"data_time": data_time, "total_loss": total, **metrics}.items():
            storage.put(name, value)
        newest = storage.written
        for name, (value, iteration) in storage.latest.items():
            if iteration > storage.written:
                writer.add_scalar(name, value, iteration)
                newest = max(newest, iteration)
        storage.written = newest
        storage.iteration += 1

    return log, lambda step: ({"loss_cls": loss_of(rng), "loss_box": loss_of(rng)}, rng.random())


@case
def throughput_report(decorate, rng, writer):
    """As in torchtitan: rates since the last report, and a coloured line."""
    logger, colour = console(), Namespace(red="\033[31m", green="\033[32m", reset="\033[39m")
    state = Namespace(tokens=0, loading=[])

    @decorate
    def log(loss, labels, seconds, step):
        state.tokens += labels.numel()
        state.loading.append(seconds / 10)
        if step % 4:
            return
        rate = state.tokens / seconds
        metrics = {"loss": loss.item(), "tps": rate}
        metrics["loading(s)"] = sum(state.loading) / len(state.loading)
        for key, value in metrics.items():
            writer.add_scalar(f"metrics/{key}", value, step)
        logger.info(
            f"{colour.red}step: {step:2} {colour.green}loss: {metrics['loss']:7.4f} "
            f"tps: {round(rate):,}{colour.reset}"
        )
        state.tokens = 0
        state.loading.clear()

    return log, lambda step: (loss_of(rng), torch.zeros(2, 8), 0.1 + rng.random(), step)


@case
def preference_rewards(decorate, rng, writer):
    """As in TRL: metrics are stored by phase, then averaged and cleared."""
    stored = defaultdict(lambda: defaultdict(list))

    @decorate
    def log(chosen, rejected, step, phase="train"):
        prefix = "eval_" if phase == "eval" else ""
        metrics = {
            f"{prefix}rewards/chosen": chosen.mean().item(),
            f"{prefix}rewards/accuracies": (chosen > rejected).float().mean().item(),
            f"{prefix}rewards/margins": (chosen - rejected).mean().item(),
        }
        for key, value in metrics.items():
            stored[phase][key].append(value)
        if step % 4 == 3:
            for key, values in stored[phase].items():
                writer.add_scalar(key, torch.tensor(values).mean().item(), step)
            del stored[phase]

    return log, lambda step: (tensor(rng, 8), tensor(rng, 8), step)


@case
def image_translation(decorate, rng, writer):
    """As in pix2pix: losses are found by name, and pictures are logged now and then."""

    class Model:
        loss_names = ("G_GAN", "G_L1", "D_real", "D_fake")

        def current_losses(self):
            return OrderedDict((n, float(getattr(self, "loss_" + n))) for n in self.loss_names)

    model = Model()

    @decorate
    def log(model, fake, step):
        message = "(epoch: %d, iters: %d) " % (step // 100, step)  # noqa: UP031
        for name, value in model.current_losses().items():
            message += "%s: %.3f " % (name, value)  # noqa: UP031
            writer.add_scalar(name.replace("_", "/"), value, step)
        print(message)
        if step % 50 == 0:
            writer.add_images("fake", (fake.detach().clamp(-1, 1) + 1) / 2, step)

    def arguments(step):
        for name in model.loss_names:
            setattr(model, "loss_" + name, loss_of(rng).detach())
        return model, tensor(rng, 2, 3, 4, 4), step

    return log, arguments


@case
def policy_update(decorate, rng, writer):
    """As in CleanRL's PPO."""
    optimizer = sgd()

    @decorate
    def log(losses, log_ratio, values, returns, clipped, seconds, step):
        with torch.no_grad():
            kl = ((log_ratio.exp() - 1) - log_ratio).mean()
        predicted, true = values.cpu().numpy(), returns.cpu().numpy()
        variance = np.var(true)
        explained = np.nan if variance == 0 else 1 - np.var(true - predicted) / variance
        writer.add_scalar("charts/learning_rate", optimizer.param_groups[0]["lr"], step)
        for name, loss in zip(("value_loss", "policy_loss", "entropy"), losses, strict=True):
            writer.add_scalar(f"losses/{name}", loss.item(), step)
        writer.add_scalar("losses/approx_kl", kl.item(), step)
        writer.add_scalar("losses/clipfrac", np.mean(clipped), step)
        writer.add_scalar("losses/explained_variance", explained, step)
        print("SPS:", int(step / seconds))
        writer.add_scalar("charts/SPS", int(step / seconds), step)

    return log, lambda step: (
        [loss_of(rng) for _ in range(3)],
        *tensor(rng, 3, 16),
        rng.random(4).tolist(),
        0.1 + rng.random(),
        step,
    )
