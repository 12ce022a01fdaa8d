"""Logging functions of PyTorch training loops."""

import math
import time
from types import SimpleNamespace

import torch
import torch.nn.functional as F
from torch import nn

from tests.realistic.cases import case, floats
from tracing import summary


def tensor(rng, *shape):
    return torch.from_numpy(floats(rng, *shape))


def small_model():
    model = nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, 3))
    model[0].bias.requires_grad_(False)
    return model


def train(model, rng):
    """Move the weights and give them new gradients, more cheaply than a backward pass."""
    for p in model.parameters():
        if p.requires_grad:
            p.grad = tensor(rng, *p.shape)
            p.data.sub_(p.grad, alpha=0.01)
    return model


def loss_of(rng):
    return torch.tensor(rng.random(), requires_grad=True) * 2


@case
def weights_and_gradients(decorate, rng):
    model = small_model()

    @decorate
    def log(model, step):
        for name, p in model.named_parameters():
            if p.grad is None:
                continue
            summary.scalar(f"grad_norm/{name}", p.grad.norm().item(), step)
            if step % 50 == 0:
                summary.histogram(f"weights/{name}", p.detach().cpu().numpy(), step)
                summary.histogram(f"grads/{name}", p.grad.detach().cpu().numpy(), step)

    return log, lambda step: (train(model, rng), step)


@case
def total_gradient_norm(decorate, rng):
    model = small_model()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    @decorate
    def log(loss, step):
        total_norm = 0.0
        for p in model.parameters():
            if p.grad is not None:
                total_norm += p.grad.data.norm(2).item() ** 2
        summary.scalar("train/grad_norm", total_norm**0.5, step)
        summary.scalar("train/loss", loss.item(), step)
        for i, group in enumerate(optimizer.param_groups):
            summary.scalar(f"train/lr_{i}", group["lr"], step)

    def arguments(step):
        train(model, rng)
        optimizer.param_groups[0]["lr"] *= 0.999
        return loss_of(rng), step

    return log, arguments


@case
def top_k_accuracy(decorate, rng):
    def accuracy(output, target, topk=(1,)):
        with torch.no_grad():
            _, ranked = output.topk(max(topk), dim=1)
            correct = ranked.eq(target.unsqueeze(1))
            return [correct[:, :k].float().sum().mul_(100.0 / target.size(0)) for k in topk]

    @decorate
    def log(output, target, step):
        top1, top5 = accuracy(output, target, topk=(1, 5))
        summary.scalar("loss", F.cross_entropy(output, target).item(), step)
        summary.scalar("top1", top1, step)
        summary.scalar("top5", top5, step)

    def arguments(step):
        size = 5 if step % 25 == 24 else 8
        return tensor(rng, size, 10).requires_grad_(), torch.randint(10, (size,)), step

    return log, arguments


@case
def trainer_method(decorate, rng):
    class Trainer:
        def __init__(self):
            self.cfg = SimpleNamespace(logging=SimpleNamespace(every=2), batch_size=32)
            self.model = small_model()
            self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1)
            self.scheduler = torch.optim.lr_scheduler.ExponentialLR(self.optimizer, 0.99)
            self.global_step, self.rank = 0, 0

        @property
        def is_main(self):
            return self.rank == 0

        @decorate
        def log_step(self, losses):
            if not self.is_main or self.global_step % self.cfg.logging.every != 0:
                return
            step = self.global_step
            for name, value in losses.items():
                value = value.item() if torch.is_tensor(value) else value
                summary.scalar("loss/" + name, value, step)
            summary.scalar("lr", self.scheduler.get_last_lr()[0], step)
            summary.scalar("samples", step * self.cfg.batch_size, step)

    trainer = Trainer()

    def arguments(step):
        trainer.global_step = step
        if step % 50 == 0:
            trainer.optimizer.step()
            trainer.scheduler.step()
        return trainer, {"box": loss_of(rng), "class": loss_of(rng), "decay": rng.random()}

    return Trainer.log_step, arguments


@case
def language_model(decorate, rng):
    @decorate
    def log(loss, attention_mask, started, step):
        tokens = int(attention_mask.sum())
        elapsed = time.perf_counter() - started
        summary.scalar("lm/loss", loss.item(), step)
        summary.scalar("lm/perplexity", math.exp(min(loss.item(), 20)), step)
        summary.scalar("lm/bits_per_token", loss.item() / math.log(2), step)
        summary.scalar("lm/padding", 1 - tokens / attention_mask.numel(), step)
        summary.scalar("timing/tokens_per_second", tokens / elapsed, step)

    def arguments(step):
        mask = (tensor(rng, 4, rng.integers(8, 64)) > -1).long()
        return loss_of(rng), mask, time.perf_counter() - 0.1, step

    return log, arguments


@case
def attention_entropy(decorate, rng):
    @decorate
    @torch.no_grad()
    def log(attentions, step):
        for layer, weights in enumerate(attentions):
            entropy = -(weights * torch.log(weights + 1e-9)).sum(-1).mean(dim=(0, 2))
            for head in range(entropy.shape[0]):
                summary.scalar(f"entropy/layer_{layer:02d}/head_{head}", entropy[head], step)

    return log, lambda step: ([tensor(rng, 2, 2, 4, 4).softmax(-1) for _ in range(2)], step)


@case
def generated_text(decorate, rng):
    vocabulary = list("abcdefgh ")

    @decorate
    def log(logits, targets, step):
        loss = F.cross_entropy(logits.view(-1, logits.size(-1)), targets.view(-1), ignore_index=0)
        summary.scalar("loss", loss, step)
        if step % 100 == 0:
            sample = "".join(vocabulary[i] for i in logits[0].argmax(-1).tolist())
            summary.text("sample", sample, step)

    return log, lambda step: (tensor(rng, 2, 12, 9), torch.randint(9, (2, 12)), step)


@case
def gan_step(decorate, rng):
    generator = nn.Sequential(nn.Linear(3, 16), nn.Tanh())
    fixed_noise = torch.randn(4, 3)

    @decorate
    def log(real_logits, fake_logits, loss_d, loss_g, step):
        summary.scalar("D/loss", loss_d.item(), step)
        summary.scalar("G/loss", loss_g.item(), step)
        summary.scalar("D/real", torch.sigmoid(real_logits).mean().item(), step)
        summary.scalar("D/fake", torch.sigmoid(fake_logits).mean().item(), step)
        if step % 100 == 0:
            generator.eval()
            with torch.no_grad():
                fake = generator(fixed_noise).view(-1, 1, 4, 4)
            generator.train()
            summary.image("G/samples", (fake.permute(0, 2, 3, 1) + 1) / 2, step)

    return log, lambda step: (tensor(rng, 8), tensor(rng, 8), loss_of(rng), loss_of(rng), step)


@case
def variational_autoencoder(decorate, rng):
    @decorate
    def elbo(x, reconstruction, mu, logvar, step):
        beta = min(1.0, step / 500)
        error = F.mse_loss(reconstruction, x, reduction="sum") / x.shape[0]
        kl = -0.5 * torch.sum(1 + logvar - mu.pow(2) - logvar.exp(), dim=1).mean()
        summary.scalar("vae/reconstruction", error, step)
        summary.scalar("vae/kl", kl, step)
        summary.scalar("vae/beta", beta, step)
        summary.scalar("vae/active_units", (mu.var(0) > 0.5).sum(), step)
        return error + beta * kl

    def arguments(step):
        mu = tensor(rng, 4, 3).requires_grad_()
        return tensor(rng, 4, 8), tensor(rng, 4, 8), mu, tensor(rng, 4, 3), step

    return elbo, arguments


@case
def soft_actor_critic(decorate, rng):
    args = SimpleNamespace(autotune=True, policy_frequency=2)
    log_alpha = torch.zeros(1, requires_grad=True)

    @decorate
    def log(q1, q2, log_pi, actor_loss, global_step):
        summary.scalar("losses/qf1_values", q1.mean().item(), global_step)
        summary.scalar("losses/min_q", torch.min(q1, q2).mean().item(), global_step)
        summary.scalar("losses/entropy", -log_pi.mean().item(), global_step)
        if actor_loss is not None:
            summary.scalar("losses/actor_loss", actor_loss.item(), global_step)
        if args.autotune:
            summary.scalar("losses/alpha", log_alpha.exp().item(), global_step)

    def arguments(step):
        log_alpha.data -= 0.001
        actor_loss = loss_of(rng) if step % args.policy_frequency == 0 else None
        return tensor(rng, 8), tensor(rng, 8), tensor(rng, 8), actor_loss, step

    return log, arguments


@case
def policy_distribution(decorate, rng):
    @decorate
    def log(policy, actions, old_log_probs, step):
        log_ratio = policy.log_prob(actions) - old_log_probs
        summary.scalar("policy/entropy", policy.entropy().mean(), step)
        summary.scalar("policy/kl", (log_ratio.exp() - 1 - log_ratio).mean(), step)
        summary.scalar("policy/std", policy.scale.mean(), step)

    def arguments(step):
        policy = torch.distributions.Normal(tensor(rng, 8), tensor(rng, 8).exp())
        return policy, tensor(rng, 8), tensor(rng, 8), step

    return log, arguments


@case
def layer_statistics(decorate, rng):
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, 2))

    @decorate
    def log(model, lr, step):
        for name, module in model.named_modules():
            if isinstance(module, nn.Linear):
                weight = module.weight
                ratio = (lr * weight.grad.std() / weight.data.std()).log10()
                summary.scalar(f"update_ratio/{name}", ratio.item(), step)
                summary.scalar(f"sparsity/{name}", (weight.abs() < 0.05).float().mean(), step)
            elif isinstance(module, nn.BatchNorm1d):
                summary.scalar(f"running_var/{name}", module.running_var.mean(), step)

    return log, lambda step: (train(model, rng), 0.1 / (step + 1), step)


@case
def hooked_activations(decorate, rng):
    activations = {}

    @decorate
    def log(step):
        for name, value in activations.items():
            if not torch.isfinite(value).all():
                summary.text("alerts", f"{name} is not finite", step)
                continue
            with summary.name_scope(name.replace(".", "/")):
                summary.scalar("mean", value.mean(), step)
                summary.scalar("dead", (value <= 0).float().mean(), step)

    def arguments(step):
        activations["encoder.0"] = tensor(rng, 4, 6).relu()
        activations["encoder.1"] = tensor(rng, 4, 6) / (step % 97)
        return (step,)

    return log, arguments


@case
def smoothed_loss(decorate, rng):
    state = {"ema": None, "step": 0}

    @decorate
    def log(loss):
        value = loss.detach().float().item()
        state["ema"] = value if state["ema"] is None else 0.9 * state["ema"] + 0.1 * value
        state["step"] += 1
        summary.scalar("loss/raw", value, state["step"])
        summary.scalar("loss/smoothed", state["ema"], state["step"])

    return log, lambda step: (loss_of(rng),)
