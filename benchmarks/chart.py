"""Draws docs/images/performance.png from the first table of docs/performance.md."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
_ROW = re.compile(r"^\| (.+?) \| (.+?) \| ([\d.]+)x \| \*\*([\d.]+)x\*\*", re.MULTILINE)


def main() -> None:
    """Draw each row's ratio as a bar, and its target as a tick."""
    import matplotlib.pyplot as plt

    section = (DOCS / "performance.md").read_text().split("\n## ")[1]
    rows = _ROW.findall(section)[::-1]
    labels = [f"{work}, against {peer}".replace("`", "") for work, peer, _, _ in rows]
    targets, ratios = ([float(row[column]) for row in rows] for column in (2, 3))
    figure, axes = plt.subplots(figsize=(10, 0.34 * len(rows) + 1), layout="constrained")
    axes.barh(labels, ratios, color="#f2a65a", log=True)
    axes.scatter(targets, labels, marker="|", s=220, color="black", label="target", zorder=3)
    for label, ratio, target in zip(labels, ratios, targets, strict=True):
        axes.text(1.1 * max(ratio, target), label, f"{ratio:g}x", va="center")
    axes.set(xlim=(0.7, 3 * max(ratios)), xlabel="times faster")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right", frameon=False)
    figure.savefig(DOCS / "images" / "performance.png", dpi=110)


if __name__ == "__main__":
    main()
