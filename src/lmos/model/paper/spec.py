"""The plain values that fix a paper model's shape."""

from dataclasses import dataclass

from lmos.model.experts import PAPER_EXPERTS
from lmos.model.paper.grid import Grid
from lmos.series import Layout


@dataclass(frozen=True)
class PaperSpec:
    """The defaults are the paper's (Section 4.3 and Appendix D)."""

    layout: Layout
    grid: Grid
    latent_size: int = 15
    top_k: int = 4
    levels: tuple[int, ...] = (2, 5)
    experts: tuple[str, ...] = PAPER_EXPERTS
    encoder: str = "ode-rnn"
    loss: str = "mse"
    use_clock: bool = True
    clamp: bool = True

    @property
    def sees_calendar(self) -> bool:
        return self.use_clock and self.layout.clock == "calendar"

    @property
    def context(self) -> int:
        """How many numbers gates and experts see beside the state: inputs, time in the window, day and week."""
        return self.layout.inputs + self.use_clock + 4 * self.sees_calendar
