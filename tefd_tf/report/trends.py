"""An alarm's top sensors against their normal band. Users' text stays out of the pictures."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tefd_tf.report.wording import time_unit

PANELS = 3
BAND_SIGMAS = 3


class TrendPlot:
    """One figure, drawn again for each alarm: building axes costs more than drawing them."""

    def __init__(self, period: float | None) -> None:
        self.period = period
        figure = Figure(figsize=(11.4, 1.8), dpi=100)
        self.canvas = FigureCanvasAgg(figure)
        self.panels = []
        for panel in range(PANELS):
            axes = figure.add_axes(((panel + 0.17) / PANELS, 0.24, 0.8 / PANELS, 0.66))
            axes.spines[["top", "right"]].set_visible(False)
            axes.tick_params(labelsize=8, length=2)
            axes.xaxis.set_major_locator(MaxNLocator(5))
            axes.yaxis.set_major_locator(MaxNLocator(3))
            axes.yaxis.get_offset_text().set_fontsize(8)
            band = axes.axhspan(0, 1, color="#cfe9d4", linewidth=0, zorder=1.5)
            alarm = axes.axvspan(0, 1, color="#d62728", alpha=0.1, linewidth=0)
            axes.axvline(0, color="#d62728", linewidth=1)
            (line,) = axes.plot([], [], color="#17364f", linewidth=1, marker=".", markersize=2)
            self.panels.append((axes, band, alarm, line))

    def draw(
        self, values: np.ndarray, normal: np.ndarray, spread: np.ndarray, start: int, end: int
    ) -> np.ndarray:
        """RGBA pixels of `values` `[rows, sensors]`, with the alarm from row `start` to `end`."""
        unit, step = "rows", 1.0
        if self.period is not None:
            unit, seconds = time_unit(len(values) * self.period)
            step = self.period / seconds
        time = (np.arange(len(values)) - start) * step
        for sensor, (axes, band, alarm, line) in enumerate(self.panels):
            axes.set_visible(sensor < values.shape[1])
            if not axes.get_visible():
                continue
            trend = values[:, sensor].astype(float)
            reach = BAND_SIGMAS * float(spread[sensor])
            low, high = float(normal[sensor]) - reach, float(normal[sensor]) + reach
            line.set_data(time, trend)
            band.set_y(low)
            band.set_height(high - low)
            alarm.set_width((end - start) * step)
            low, high = np.nanmin([low, *trend]), np.nanmax([high, *trend])
            margin = 0.08 * (high - low) or 1.0
            axes.set(xlim=(time[0] - step, time[-1] + step), ylim=(low - margin, high + margin))
            axes.set_xlabel(f"{unit} from the alarm", fontsize=8, labelpad=2)
        self.canvas.draw()
        return np.asarray(self.canvas.buffer_rgba())
