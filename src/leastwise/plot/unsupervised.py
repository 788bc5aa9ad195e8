"""Figures of clusters, principal components and association rules."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from leastwise.record import Floats

_NAMED_CLUSTERS = 30


def rows_on_plane(plane: Any, ax: Any) -> Any:
    """A result's `plane`: rows on two components, coloured and numbered by cluster if they have one."""
    x, y = plane["x"].to_numpy(), plane["y"].to_numpy()
    labels = plane["cluster"].to_numpy() if "cluster" in plane.columns else np.ones(len(x), int)
    ax.scatter(x, y, s=9, c=[f"C{label - 1}" for label in labels], alpha=0.55, linewidths=0, rasterized=True)
    if 1 < labels.max() <= _NAMED_CLUSTERS:
        for label in np.unique(labels):
            box = {"boxstyle": "circle,pad=0.25", "facecolor": "white", "edgecolor": f"C{label - 1}"}
            middle = np.median(x[labels == label]), np.median(y[labels == label])
            ax.text(*middle, str(label), ha="center", va="center", weight="bold", bbox=box)
    ax.set(xlabel="First component", ylabel="Second component")
    return ax


def _share_axes(ax: Any, counting: str) -> Any:
    ax.set(xlabel=counting, ylim=(0, 1.03))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend()
    return ax


def cluster_counts(clustering: Any, ax: Any) -> Any:
    """The variance explained and the stability at each number of clusters that was tried."""
    counts = [one.k for one in clustering.candidates]
    ax.plot(counts, [one.explained for one in clustering.candidates], "o-", ms=3, label="Variance explained")
    ax.plot(counts, [one.stability for one in clustering.candidates], "o-", ms=3, label="Stability")
    if clustering.k > 1:
        ax.axvline(clustering.k, color="grey", linestyle=":", label="Chosen")
    return _share_axes(ax, "Clusters")


def scree(shares: Floats, ax: Any) -> Any:
    """Each component's share of the variance, and the running total."""
    numbers = np.arange(1, len(shares) + 1)
    ax.bar(numbers[:100], shares[:100], label="Each")
    ax.plot(numbers, np.cumsum(shares), "o-" if len(shares) < 40 else "-", ms=3, color="C1", label="Together")
    return _share_axes(ax, "Component")


def rule_strengths(rules: Any, ax: Any) -> Any:
    """Each rule in a table of them, by its support and confidence, coloured by its lift."""
    support, confidence, lift = (rules[name].to_numpy()[::-1] for name in ("support", "confidence", "lift"))
    points = ax.scatter(support, confidence, s=16, c=lift, cmap="viridis_r", linewidths=0, rasterized=True)
    ax.figure.colorbar(points, ax=ax, label="Lift")
    ax.set(xlabel="Support", ylabel="Confidence", xlim=(0, None), ylim=(0, 1.03))
    ax.xaxis.set_major_locator(MaxNLocator(5))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return ax
