// One sensor's readings against what was expected of it.

const BAND_SIGMAS = 3;
const [NO_POINT, ONE_ROW, SEVERAL_ROWS] = [0, 1, 2]; // as in trends.py
const TREND_HEIGHTS = { measurement: 180, switch: 120 };
const READING_COLOUR = "#14304a";
const EXPECTED_COLOUR = "#2c7a4b";
const FLOAT_DIGITS = 7;
const DIGIT_WIDTH = 7.5;

/** Columns of one track's points. A null between two runs breaks the lines there. */
async function loadPoints({ content, clock, trendTimes }, track, sensor) {
  const types = {
    kinds: Uint8Array,
    low: Float32Array,
    range: Float32Array,
    expected: Float32Array,
  };
  const { kinds, low, range, expected } = await unpackAll(content.trends.sensors[sensor], types);
  const points = { times: [], low: [], high: [], expected: [], kinds: [] };
  const columns = Object.values(points);
  const add = (...cells) =>
    cells.forEach((cell, i) => columns[i].push(Number.isFinite(cell) ? cell : null));
  for (let i = 0, point = -1; i < kinds.length; i++) {
    if (kinds[i] === NO_POINT) continue;
    point++;
    if (trendTimes.track[i] !== track) continue;
    const time = trendTimes.times[i];
    if (trendTimes.startsRun[i] && points.times.length) {
      const rows = points.kinds.at(-1) === ONE_ROW ? 1 : content.trends.stride;
      add(Math.min(points.times.at(-1) + rows * clock.step, time), NaN, NaN, NaN, NO_POINT);
    }
    add(time, low[point], low[point] + range[point], expected[point], kinds[i]);
  }
  return points;
}

function readingAt(points, i, { unit, switch: isSwitch }, spread) {
  const [low, high, expected] = [points.low[i], points.high[i], points.expected[i]];
  if (low === null) return points.kinds[i] === NO_POINT ? "no rows" : "no reading";
  const position = (value) => (value > 0.5 ? "on" : "off");
  if (isSwitch)
    return `${low === high ? position(low) : "on and off"}, normally ${position(expected)}`;
  // Only single readings are exact. The rest is kept to a small part of the spread.
  const decimals = Math.min(Math.max(1 - Math.floor(Math.log10(spread || 1)), 0), 20);
  const rough = (value) => +value?.toFixed(decimals);
  const reading = low === high ? +low.toPrecision(FLOAT_DIGITS) : `${rough(low)} to ${rough(high)}`;
  return `${`${reading} ${unit}`.trim()}, expected ${rough(expected)}`;
}

function shadeAlarms(chart, clock, alarms) {
  paint(chart, (pen, x) => {
    pen.setLineDash([2, 3]);
    for (const { start, end } of alarms) {
      const [left, right] = [x(start), x(end + clock.step)];
      pen.fillStyle = "rgb(179 38 30 / 7%)";
      pen.fillRect(left, 0, right - left, chart.height);
      pen.strokeStyle = KINDS.fault.colour;
      if (right > left) pen.strokeRect(left, -1, right - left, chart.height);
    }
  });
}

function measurementLook(points, spread) {
  const edge = (sign) =>
    points.expected.map((value) => (value === null ? null : value + sign * BAND_SIGMAS * spread));
  const label = (tick) => String(+tick.toPrecision(FLOAT_DIGITS));
  const widest = (labels) => Math.max(6, ...(labels ?? []).map((text) => text.length));
  return {
    edges: [edge(1), edge(-1)],
    height: TREND_HEIGHTS.measurement,
    y: {},
    yAxis: {
      space: 28,
      values: (_, ticks) => ticks.map(label),
      size: (_, labels) => 12 + DIGIT_WIDTH * widest(labels),
    },
  };
}

function switchLook(points) {
  const none = points.times.map(() => null);
  return {
    edges: [none, none],
    paths: uPlot.paths.stepped({ align: 1 }),
    height: TREND_HEIGHTS.switch,
    y: { range: [-0.2, 1.2] },
    yAxis: { splits: [0, 1], values: ["off", "on"], size: 12 + DIGIT_WIDTH * 6 },
  };
}

/** Draws into `plot`, and writes the reading under the pointer into `readout`. */
function drawTrend({ content, clock }, { plot, readout }, view, track, sensor, points) {
  const about = content.sensors[sensor];
  const spread = content.trends.spreads[sensor];
  const { edges, paths, ...look } = about.switch
    ? switchLook(points)
    : measurementLook(points, spread);
  const expected = about.switch
    ? points.expected.map((value) => value && Math.round(value))
    : points.expected;
  const alarms = content.alarms.filter((alarm) => alarm.track === track);
  const line = (style) => ({ points: { show: false }, ...(paths && { paths }), ...style });

  function describe(chart) {
    const time = chart.cursor.left >= 0 ? chart.posToVal(chart.cursor.left, "x") : view.to;
    const before = Math.max(
      points.times.findLastIndex((each) => each <= time),
      0,
    );
    const i =
      points.kinds[before] === ONE_ROW && points.kinds[chart.cursor.idx] === ONE_ROW
        ? chart.cursor.idx
        : before;
    const when = clock.at(points.kinds[i] === NO_POINT ? Math.round(time) : points.times[i]);
    const several =
      points.kinds[i] === SEVERAL_ROWS
        ? `, and up to ${clock.length(content.trends.stride * clock.step)} on`
        : "";
    fill(readout, `${when}${several}: ${readingAt(points, i, about, spread)}`);
  }

  // A reading between two missing ones has no line to show it.
  const lone = (chart) => {
    const [first, last] = chart.series[0].idxs;
    const blank = (i) => (points.low[i] ?? null) === null;
    return [...points.low.keys()]
      .slice(first, last + 1)
      .filter((i) => !blank(i) && blank(i - 1) && blank(i + 1));
  };
  const dots = { show: false, filter: lone, size: 3, fill: READING_COLOUR };
  return makeChart(plot, clock, view, [points.times, ...edges, expected, points.high, points.low], {
    ...look,
    series: [
      {},
      line({ stroke: "transparent" }),
      line({ stroke: "transparent" }),
      line({ stroke: EXPECTED_COLOUR, dash: [6, 4], width: 1.5 }),
      line({ stroke: READING_COLOUR }),
      line({ stroke: READING_COLOUR, points: dots }),
    ],
    bands: [
      { series: [1, 2], fill: "rgb(44 122 75 / 16%)" },
      { series: [4, 5], fill: "rgb(20 48 74 / 45%)" },
    ],
    cursor: {
      sync: {
        key: "trends",
        filters: { pub: (event) => event === "mousemove" || event === "mouseleave" },
      },
    },
    hooks: {
      drawAxes: [(chart) => shadeAlarms(chart, clock, alarms)],
      setCursor: [describe],
      draw: [describe],
    },
  });
}
