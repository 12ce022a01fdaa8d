"""Train a small PyTorch classifier, and log it for TensorBoard.

python examples/pytorch_training.py runs/pytorch
tensorboard --logdir runs/pytorch
"""

import argparse

import torch
from torch import nn

import tracing
from tracing import summary


def make_batch(size):
    """Draw points, labelled by whether they lie outside a circle."""
    points = torch.randn(size, 2)
    return points, (points.norm(dim=1) > 1.2).long()


@tracing.function
def log_metrics(logits, labels, loss, step):
    """Log how well a batch was classified."""
    summary.scalar("loss", loss, step)
    summary.scalar("accuracy", (logits.argmax(dim=1) == labels).float().mean(), step)


@tracing.function
def log_model(model, optimizer, step):
    """Log the learning rate and the gradients, and now and then the weights."""
    summary.scalar("learning_rate", optimizer.param_groups[0]["lr"], step)
    for name, p in model.named_parameters():
        if p.grad is not None:
            summary.scalar(f"grad_norm/{name}", p.grad.norm(), step)
        if step % 50 == 0:
            summary.histogram(f"weights/{name}", p, step)


def main():
    """Train, with one run for the training batches and one for held-out points."""
    parser = argparse.ArgumentParser(description="Train a small PyTorch classifier.")
    parser.add_argument("logdir", help="where to write the event files")
    parser.add_argument("--steps", type=int, default=500, help="how many batches to train on")
    args = parser.parse_args()

    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 2))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.steps)
    criterion = nn.CrossEntropyLoss()
    held_points, held_labels = make_batch(512)

    train = summary.create_file_writer(f"{args.logdir}/train")
    validation = summary.create_file_writer(f"{args.logdir}/validation")
    with train, validation, train.as_default():
        for step in range(args.steps):
            points, labels = make_batch(64)
            logits = model(points)
            loss = criterion(logits, labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            log_metrics(logits, labels, loss, step)
            log_model(model, optimizer, step)
            schedule.step()

            if step % 25 == 0:
                with validation.as_default(), torch.no_grad():
                    logits = model(held_points)
                    log_metrics(logits, held_labels, criterion(logits, held_labels), step)

    print(log_model.explain())


if __name__ == "__main__":
    main()
