"""A script written for PyTorch's writer, in parts."""

import numpy as np
import torch
from matplotlib.figure import Figure


def make_data(seed=0):
    rng = np.random.default_rng(seed)

    def tensor(*shape):
        return torch.from_numpy(rng.random(shape, np.float32))

    figure = Figure(figsize=(1.5, 1), dpi=50)
    figure.add_subplot().plot(rng.random(5))
    return {
        "loss": float(rng.random()),
        "one": tensor(),
        "weights": (tensor(30, 40) - 0.5).requires_grad_(),
        "wide": rng.normal(size=500) * 10.0 ** rng.integers(-15, 15, 500),
        "counts": rng.integers(-5, 50, 200),
        "batch": tensor(11, 3, 6, 5) * 1.4 - 0.2,
        "bytes": rng.integers(0, 256, (30, 40, 4), np.uint8),
        "sound": tensor(1, 300) * 2 - 1,
        "labels": rng.random(100) < 0.4,
        "chances": tensor(100),
        "cloud": tensor(2, 5, 3),
        "figure": figure,
    }


def scalars(writer, data, step):
    writer.add_scalar("train/loss", data["loss"], step)
    writer.add_scalar("acc (top 1%) é", data["one"], step)
    writer.add_scalar("count", data["counts"][0], global_step=np.int64(step))
    writer.add_scalar("no step", 3)
    writer.add_scalar("flag", True, -step)
    writer.add_scalar("late", float("inf"), 2**40 + step, walltime=12.5)
    writer.add_scalar("timed", data["loss"], step, 13)
    writer.add_scalar("tensor", data["loss"], step, new_style=True)
    writer.add_scalar("double", data["loss"], step, new_style=True, double_precision=True)
    writer.add_scalar("single", data["loss"], step, double_precision=True)
    writer.add_scalars("run/x", {"a": data["loss"], "b/c": data["one"]}, step)
    writer.add_scalars("run/x", {"a": 2}, step + 1, 14.0)


def pages(writer, data, step):
    writer.add_custom_scalars(
        {"A": {"t": ["Multiline", ["a", "b.*"]], "m": ["Margin", ["v", "l", "u"]]}, "B": {}}
    )
    writer.add_custom_scalars_multilinechart(["a", "b"])
    writer.add_custom_scalars_marginchart(["a", "b", "c"], "category", "title")
    writer.add_hparams(
        {"lr": data["loss"], "n": 3, "opt": "adam", "on": True, "off": None, "t": torch.ones(1)},
        {"best": data["one"], "hp/last": 2},
        {"n": [1, 3], "opt": ["adam", "sgd"], "on": [True, False]},
        run_name="trial/1",
        global_step=step,
    )


def arrays(writer, data, step):
    for name in ("weights", "wide", "counts"):
        writer.add_histogram(name, data[name], step)
        writer.add_histogram(name, data[name], step, max_bins=30)
        writer.add_histogram(name, data[name], step, bins=11, walltime=3.0, max_bins=3)
        writer.add_histogram(name, data[name], step, bins="sturges")
        writer.add_histogram(name, data[name], step, bins=[-3, -1, 0, 0.25, 7, 49])
    writer.add_histogram("zeros", np.zeros(4), step)
    writer.add_histogram("equal", np.ones(4), step, bins=3)
    writer.add_histogram_raw("raw", 0, data["loss"], 11, 3, 4, [1, 2], [5, 6], step)
    writer.add_tensor("floats", data["cloud"], step)
    writer.add_tensor("longs", torch.arange(3), step)
    writer.add_pr_curve("pr", data["labels"], data["chances"], step)
    writer.add_pr_curve("pr11", data["labels"], data["chances"], step, 11, np.arange(100.0))
    writer.add_pr_curve("pr500", data["labels"], data["chances"], step, 500)
    rows = data["chances"][:30].reshape(6, 5)
    writer.add_pr_curve_raw("raw", rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], step, 5)
    cloud = data["cloud"]
    writer.add_mesh("cloud", cloud, global_step=step)
    faces = torch.tensor([[[0, 1, 2]], [[2, 3, 4]]])
    writer.add_mesh("mesh", cloud, (cloud * 255).int(), faces, {"z": 1, "a": {"b": 2}}, step)


def embeddings(writer, data, step):
    vectors = data["weights"][:11, :3]
    writer.add_embedding(vectors, list(range(11)), data["batch"][:, :, :5], step, "a/b%c")
    writer.add_embedding(vectors[:2], label_img=data["batch"][:2, :, :2, :4], global_step=step)
    labels = [["a", 1], ["é", 2.5]]
    writer.add_embedding(np.eye(2, dtype=int), labels, None, step, "table", ["name", "size"])


def media(writer, data, step):
    batch, pixels = data["batch"], data["bytes"]
    writer.add_text("note", "**é**\n\nline", step)
    writer.add_image("chw", batch[0], step)
    writer.add_image("grey", batch[0, :1].double(), step)
    writer.add_image("two", batch[0, :2], step)
    writer.add_image("rgba", pixels, step, dataformats="HWC")
    writer.add_image("wh", pixels[..., 0], step, dataformats="WH")
    writer.add_image("mask", pixels[..., 0] > 99, step, dataformats="HW")
    writer.add_images("grid", batch, step)
    writer.add_images("row", batch[:3, :1].permute(0, 2, 3, 1), step, 4.0, "NHWC")
    boxes = np.array([[2, 3, 20, 15], [12.6, 14, 45, 27]])
    writer.add_image_with_boxes("boxes", pixels[..., :3], boxes, step, dataformats="HWC")
    writer.add_image_with_boxes(
        "named", pixels[..., :3], boxes, step, dataformats="HWC", labels=["cat", "Dog 9"]
    )
    writer.add_figure("figure", data["figure"], step)
    writer.add_figure("figures", [data["figure"], data["figure"]], step, close=False)
    writer.add_audio("sound", data["sound"], step, sample_rate=8000)
    writer.add_audio("sound64", data["sound"][0].double(), step)
    writer.flush()


def graph(writer, data, step):
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.ReLU())
    writer.add_graph(model, data["cloud"])


def video(writer, data, step):
    """PyTorch's writer needs moviepy 1 for this."""
    clips = (data["batch"][:10].reshape(5, 2, 3, 6, 5) > 0.5).float()
    writer.add_video("video", clips, step, fps=5)


REPLAYED = [scalars, pages, arrays, embeddings, media]
