"""Draws paper.png, the diagram in docs/paper.md."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import FancyBboxPatch

INK, GREY, BLUE, ORANGE, GREEN = "#1f2933", "#eef1f4", "#d6e6f7", "#fbe3c8", "#2f8f5b"

figure, axes = plt.subplots(figsize=(11, 5))
axes.set(xlim=(0, 110), ylim=(0, 50))
axes.axis("off")


def label(x: float, y: float, text: str, size: int = 10) -> None:
    axes.text(x, y, text, ha="center", va="center", color=INK, fontsize=size)


def box(x: float, y: float, width: float, height: float, text: str, colour: str = GREY) -> None:
    axes.add_patch(FancyBboxPatch((x, y), width, height, boxstyle="round,pad=0,rounding_size=0.8", fc=colour, ec=INK))
    label(x + width / 2, y + height / 2, text)


def arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
    axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": INK, "shrinkA": 0, "shrinkB": 0})


t = np.linspace(0, 1, 100)
wave, seen = 38 + 4 * np.exp(-t) * np.sin(14 * t), [3, 14, 31, 38, 56, 70]
axes.plot(1 + 11 * t[seen], wave[seen], "o", color=GREEN, ms=5)
axes.plot(97 + 12 * t, wave, color=INK)
axes.plot(97 + 12 * t[seen], wave[seen], "o", color=GREEN, ms=5)
label(6, 30.5, "sparse readings")
label(103, 30.5, "values at any time")

box(14, 33, 12, 10, "ODE-RNN,\nbackwards\nto $t_0$")
box(83, 33, 10, 10, "output\nlayers")
arrow((11, 38), (14, 38))
arrow((93, 38), (96, 38))
for y, count, size, colour in ((40, 2, 8, BLUE), (31, 5, 7, ORANGE)):
    for index in range(count):
        box(35 + 42 * index / count, y, 42 / count, 5, f"$M_{index}$", colour)
    label(56, y + 7, f"level with {count} subintervals, {size} latent dimensions")
    arrow((26, 38), (35, y + 2.5))
    arrow((77, y + 2.5), (83, 38))
label(30, 43.5, "$z(t_0)$")
label(80.5, 43.5, "$z(t)$")

axes.add_patch(FancyBboxPatch((6, 1), 98, 22, boxstyle="round,pad=0,rounding_size=1", fc="none", ec=INK, ls=":"))
axes.plot([6.5, 51.8, np.nan, 60.2, 103.5], [23, 31, np.nan, 31, 23], ":", color=INK, lw=1)
label(56, 25.5, "one subinterval")
box(9, 8, 12, 8, "state and\ntime at\nthe knot")
box(27, 14, 27, 7, "gate: softmax, top $K_0$ kept", ORANGE)
box(27, 3, 27, 9, "nine experts: rotation,\nscaling, translation\nand their six products", ORANGE)
box(61, 8, 15, 8, r"$M = \sum_k h_k \pi_k$", ORANGE)
box(81, 8, 20, 8, "at every grid step:\n" r"$z \leftarrow \mathrm{clamp}(Mz)$")
for start, end in (((21, 12), (27, 17.5)), ((21, 12), (27, 7.5)), ((54, 17.5), (61, 13)), ((54, 7.5), (61, 11))):
    arrow(start, end)
arrow((76, 12), (81, 12))
label(58, 17.5, "$h_k$")
label(58, 7, r"$\pi_k$")

figure.savefig(Path(__file__).with_suffix(".png"), dpi=100, bbox_inches="tight")
