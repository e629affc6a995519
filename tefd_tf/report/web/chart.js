// What the timeline and the trends share: a uPlot on a time axis, and a span of time to zoom.

const CHART_FONT = "12px system-ui, sans-serif";
const AXIS = {
  font: CHART_FONT,
  stroke: "#46535d",
  grid: { stroke: "#e8ecef", width: 1 },
  ticks: { size: 4 },
};
const TICK_SPACE = 84; // pixels that a date needs
const SIDE_PADDING = 36; // half a date, as a tick may lie at the plot's edge
const TOP_PADDING = 6; // half a line, likewise
const TIME_AXIS_HEIGHT = 48; // with the padding above the plot
const LEAST_ROWS_IN_VIEW = 6;

/** The times in view, which stay within `first` and `last`. Calls `onchange` when they move. */
function makeView(clock, first, last, onchange) {
  const view = {
    from: first,
    to: last,
    set(from, to) {
      const width = Math.min(Math.max(to - from, LEAST_ROWS_IN_VIEW * clock.step), last - first);
      view.from = Math.max(first, Math.min((from + to - width) / 2, last - width));
      view.to = view.from + width;
      onchange();
    },
  };
  // Each end moves by so many widths of the view. Buttons serve where there is no mouse to drag.
  const move = (start, end) => () => {
    const width = view.to - view.from;
    view.set(view.from + start * width, view.to + end * width);
  };
  view.controls = make(
    "span.controls",
    button("Zoom in", move(0.25, -0.25)),
    button("Zoom out", move(-0.5, 0.5)),
    button("Earlier", move(-0.5, -0.5)),
    button("Later", move(0.5, 0.5)),
    button("All", () => view.set(first, last)),
  );
  return view;
}

/** `options` are uPlot's, with `y` for its scale and `yAxis` for its axis. */
function makeChart(element, clock, view, data, { y, yAxis, hooks, cursor, ...options }) {
  const zoomToSelection = (chart) => {
    const { left, width } = chart.select;
    if (!width) return;
    chart.setSelect({ width: 0, height: 0 }, false);
    view.set(chart.posToVal(left, "x"), chart.posToVal(left + width, "x"));
  };
  const chart = new uPlot(
    {
      width: element.clientWidth,
      legend: { show: false },
      tzDate: clock.tzDate,
      padding: [TOP_PADDING, SIDE_PADDING, 0, yAxis.show === false ? SIDE_PADDING : 0],
      scales: { x: { time: clock.dated, range: () => [view.from, view.to] }, y },
      axes: [
        { ...AXIS, ...clock.axis, space: TICK_SPACE, size: TIME_AXIS_HEIGHT - TOP_PADDING },
        { ...AXIS, ...yAxis },
      ],
      cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: 5 }, ...cursor },
      hooks: { setSelect: [zoomToSelection], ...hooks },
      ...options,
    },
    data,
    element,
  );
  chart.follow = () => chart.setScale("x", { min: view.from, max: view.to });
  chart.fit = () => chart.setSize({ width: element.clientWidth, height: chart.height });
  return chart;
}

/** Runs `draw(pen, x)` clipped to the plot, in CSS pixels from its corner. `x` places a time. */
function paint(chart, draw) {
  const { ctx: pen, bbox } = chart;
  const width = bbox.width / uPlot.pxRatio;
  pen.save();
  pen.beginPath();
  pen.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  pen.clip();
  pen.translate(bbox.left, bbox.top);
  pen.scale(uPlot.pxRatio, uPlot.pxRatio);
  Object.assign(pen, { font: CHART_FONT, textAlign: "left", textBaseline: "middle" });
  draw(pen, (time) => Math.max(-1, Math.min(chart.valToPos(time, "x"), width + 1)), width);
  pen.restore();
}
