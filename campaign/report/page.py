"""What a report is made of: headings, text, tables, figures and claims."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from campaign.checks import check_name
from campaign.results import Series
from campaign.text import cell_text
from solvers.runtime.errors import QuenchedError
from solvers.runtime.files import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Block = dict[str, Any]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
_MARKERS = "os^Dv<>PXh"
_VERDICTS = {True: "holds", False: "does not hold", None: "scale too small to tell"}


class Page:
    """Collects a report's parts as plain data. All text is shown as text, never as HTML."""

    def __init__(self, figures: Path) -> None:
        self._figures = figures
        self.blocks: list[Block] = []

    def heading(self, text: str) -> None:
        self.blocks.append({"kind": "heading", "text": str(text)})

    def text(self, text: str) -> None:
        self.blocks.append({"kind": "text", "text": str(text)})

    def warning(self, text: str) -> None:
        self.blocks.append({"kind": "warning", "text": str(text)})

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        cells = [[cell_text(value) for value in row] for row in rows]
        self.blocks.append({"kind": "table", "columns": list(map(str, columns)), "rows": cells})

    def claim(self, claim: str, measured: str, verdict: bool | None) -> None:
        """A row of the claims table. `verdict` is None where the run is too small to tell."""
        word = _VERDICTS[None if verdict is None else bool(verdict)]
        block = {"kind": "claim", "claim": str(claim), "measured": cell_text(measured)}
        self.blocks.append({**block, "verdict": word})

    @contextmanager
    def figure(
        self, name: str, caption: str = "", columns: int = 1, rows: int = 1
    ) -> Iterator[list[Axes]]:
        """Yield the axes of a figure, row by row, which is then saved as ``figures/NAME.png``."""
        import matplotlib
        from matplotlib.figure import Figure
        from matplotlib.rcsetup import cycler

        check_name(name, "figure")
        if any(block.get("name") == name for block in self.blocks):
            raise QuenchedError(f"there are two figures called {name!r}")
        style: Any = {
            "axes.prop_cycle": cycler(color=_COLOURS),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlesize": 10,
            "legend.fontsize": 8,
            "font.size": 9.5,
        }
        width, height = {1: (6.4, 4.0), 2: (4.8, 3.7)}.get(columns, (3.3, 3.0))
        with matplotlib.rc_context(style):
            figure = Figure((width * columns, height * rows), layout="constrained")
            panels = list(figure.subplots(rows, columns, squeeze=False).flat)
            yield panels
            for axes in panels:
                if axes.get_legend() is None and axes.get_legend_handles_labels()[0]:
                    axes.legend()
            with replacing(self._figures / f"{name}.png") as draft:
                figure.savefig(draft, dpi=130)
        block = {"kind": "figure", "name": name, "caption": str(caption)}
        self.blocks.append({**block, "width": round(96 * width * columns)})

    def curve(self, axes: Axes, series: Series, label: str | None = None, **style: Any) -> None:
        """Draw means with their errors. `style` goes to matplotlib's ``errorbar``."""
        if not series.x:
            return
        errors = [0.0 if math.isnan(error) else error for error in series.error]
        if not {"marker", "fmt"} & style.keys():
            style["marker"] = _MARKERS[len(axes.containers) % len(_MARKERS)]
        style = {"markersize": 4.5, "capsize": 2, **style}
        axes.errorbar(series.x, series.mean, errors if any(errors) else None, label=label, **style)
