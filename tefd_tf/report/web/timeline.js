// Each track's alarms, row states and true faults as lanes on one time axis.

const FIRST_TRACKS = 8;
const MOST_TRACKS = 100; // a canvas can only be so tall
const LANE_HEIGHTS = { name: 18, alarms: 28, rows: 14, truth: 20 };
const LANE_GAP = 3;
const LEAST_ALARM_WIDTH = 2;
const LEAST_LABEL_WIDTH = 60;
const POINTER_REACH = 5; // pixels by which a click may miss a thin bar
const TRUTH_COLOUR = "#1d5c96";

/** By track: bars with `from`, `to` and `code`. */
async function unpackSpells(packed) {
  const types = { track: Float32Array, from: Float64Array, to: Float64Array, code: Float32Array };
  const { track, from, to, code } = await unpackAll(packed, types);
  const bars = [];
  track.forEach((index, i) =>
    (bars[index] ??= []).push({ from: from[i], to: to[i], code: code[i] }),
  );
  return bars;
}

function lanesOf({ content, clock }, track, states, truth) {
  const look = (code) => ({ ...KINDS[kindOf(content, code)], label: stateName(content, code) });
  const alarms = content.alarms
    .filter((alarm) => alarm.track === track)
    .map((alarm) => ({
      ...look(alarm.state),
      from: alarm.start,
      to: alarm.end + clock.step,
      alarm,
    }));
  const faults = truth?.[track]
    .filter(({ code }) => code > 0)
    .map((bar) => ({
      ...bar,
      colour: TRUTH_COLOUR,
      height: 1,
      label: trueName(content, bar.code),
    }));
  return [
    { kind: "name", track, bars: [] },
    { kind: "alarms", track, bars: alarms },
    { kind: "rows", track, bars: states[track].map((bar) => ({ ...bar, ...look(bar.code) })) },
    ...(faults ? [{ kind: "truth", track, bars: faults }] : []),
  ];
}

/** As much of `text` as fits, unless that is too little to tell; then `otherwise`, if that fits. */
function fitted(pen, text, room, otherwise = "") {
  const fits = (label) => pen.measureText(label).width <= room;
  if (fits(text)) return text;
  if (room < LEAST_LABEL_WIDTH) return fits(otherwise) ? otherwise : "";
  while (text && !fits(`${text}…`)) text = text.slice(0, -1);
  return `${text}…`;
}

function drawLane(pen, x, width, lane, view, name) {
  const [full, bottom] = [LANE_HEIGHTS[lane.kind], lane.top + LANE_HEIGHTS[lane.kind]];
  if (lane.kind === "name") {
    pen.fillStyle = "#f0f3f5";
    pen.fillRect(0, lane.top, width, full);
    pen.fillStyle = "#1d2830";
    pen.fillText(fitted(pen, name, width), 3, bottom - full / 2 + 1);
  }
  for (const bar of lane.bars) {
    if (bar.to < view.from || bar.from > view.to) continue;
    const [left, height] = [x(bar.from), Math.ceil(bar.height * full)];
    // Alarms that touch are kept a pixel apart.
    const length = Math.max(
      x(bar.to) - left - (bar.alarm ? 1 : 0),
      bar.alarm ? LEAST_ALARM_WIDTH : 1,
    );
    const hollow = lane.kind === "truth";
    pen.fillStyle = pen.strokeStyle = bar.colour;
    pen[hollow ? "strokeRect" : "fillRect"](left, bottom - height, length, height);
    if (lane.kind === "rows") continue;
    pen.fillStyle = hollow ? bar.colour : "white";
    const label = fitted(pen, bar.label, length - 6, bar.alarm && `#${bar.alarm.number}`);
    pen.fillText(label, left + 3, bottom - height / 2 + 1);
  }
}

function timelineKey(content) {
  const swatch = ([kind, { label, height }]) => {
    const bar = make(`i.${kind}`);
    bar.style.height = `${Math.ceil(16 * height)}px`;
    return make("span", bar, label);
  };
  return make(
    "p.key",
    Object.entries(KINDS).map(swatch),
    content.truth && make("span", make("i.truth"), "True fault"),
  );
}

async function timelinePart(report) {
  const { content, clock } = report;
  const [states, truth] = await Promise.all(
    [content.spells, content.truth].map((each) => each && unpackSpells(each)),
  );
  const [plot, readout, rest] = [make("div.plot"), make("p.readout"), make("div")];
  const order = worstFirst(report);
  const first = content.tracks.reduce((time, track) => Math.min(time, track.from), Infinity);
  const view = makeView(clock, first, report.last + clock.step, () => chart.follow());
  let chart, lanes;

  /** The track and time under the pointer, and the bar there in each of that track's lanes. */
  function pointedAt() {
    const { left, top } = chart.cursor;
    const lane = left >= 0 && lanes.findLast((each) => each.top <= top);
    if (!lane) return null;
    const [time, early, late] = [0, -POINTER_REACH, POINTER_REACH].map((by) =>
      chart.posToVal(left + by, "x"),
    );
    const barIn = ({ kind, bars }) =>
      bars.find((bar) => bar.from <= time && time < bar.to) ??
      bars.find((bar) => kind === "alarms" && bar.from <= late && early < bar.to);
    const own = lanes.filter((each) => each.track === lane.track);
    return {
      track: lane.track,
      time,
      ...Object.fromEntries(own.map((each) => [each.kind, barIn(each)])),
    };
  }

  function describe() {
    const found = pointedAt();
    if (!found)
      return fill(
        readout,
        make("span.quiet", "Drag to zoom. Click an alarm, or any moment, for its trends."),
      );
    const { track, time, alarms, rows, truth: fault } = found;
    fill(
      readout,
      `${content.tracks[track].name}, ${clock.at(Math.floor(time / clock.step) * clock.step)}: ${rows?.label ?? "no rows"}.`,
      alarms && ` Alarm ${alarms.alarm.number}: ${alarms.label}.`,
      fault && ` True fault: ${fault.label}.`,
    );
  }

  function open() {
    const found = pointedAt();
    if (!found) return;
    const moment = { track: found.track, from: Math.round(found.time), to: Math.round(found.time) };
    location.hash = (found.alarms ? alarmLink(found.alarms.alarm) : trendsLink(moment)).hash;
  }

  function draw(tracks) {
    lanes = tracks.flatMap((track) => lanesOf(report, track, states, truth));
    let height = 0;
    for (const lane of lanes)
      [lane.top, height] = [height, height + LANE_HEIGHTS[lane.kind] + LANE_GAP];
    const drawLanes = (pen, x, width) =>
      lanes.forEach((lane) => drawLane(pen, x, width, lane, view, content.tracks[lane.track].name));
    chart?.destroy();
    chart = makeChart(
      plot,
      clock,
      view,
      [
        [first, report.last],
        [0, 0],
      ],
      {
        height: height + TIME_AXIS_HEIGHT,
        series: [{}, { paths: () => null, points: { show: false } }],
        y: { range: [0, 1] },
        yAxis: { show: false },
        hooks: { draw: [(drawn) => paint(drawn, drawLanes)], setCursor: [describe] },
      },
    );
    chart.over.addEventListener("click", open); // uPlot holds back the click that ends a drag
    const larger = Math.min(tracks.length * MORE_FACTOR, MOST_TRACKS);
    const next = order.indexOf(tracks.at(-1)) + 1;
    const following = () =>
      larger > tracks.length
        ? order.slice(0, larger)
        : order.slice(next % order.length).slice(0, larger);
    fill(
      rest,
      more(tracks.length, order.length, () => draw(following())),
    );
  }

  const { stride } = content.spells;
  const legend = [
    "The thick lane holds the alarms, and the thin one each row's state. It is blank where there are no rows.",
    stride > 1 && ` It shows the commonest abnormal state of every ${stride} rows.`,
  ];
  return {
    element: section(
      "timeline",
      "Timeline",
      view.controls,
      timelineKey(content),
      readout,
      plot,
      rest,
      make("p.quiet", legend),
    ),
    start: () => draw(order.slice(0, FIRST_TRACKS)),
    fit: () => chart.fit(),
    focus({ track, start, end }) {
      if (!lanes.some((lane) => lane.track === track))
        draw([track, ...order.slice(0, FIRST_TRACKS - 1)]);
      view.set(2 * start - end, 2 * end - start);
    },
  };
}
