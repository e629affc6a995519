// One alarm, or one moment, with the trends that bear on it.

const ROWS_AROUND = 60; // in view before and after what was asked for
const DEFAULT_SENSORS = 3; // where nothing points at any

function alarmSummary({ content, clock }, alarm) {
  const place = content.alarms.indexOf(alarm);
  const [previous, next] = [content.alarms[place - 1], content.alarms[place + 1]];
  const others = alarm.names
    .filter((name) => name !== alarm.state)
    .map((name) => stateName(content, name));
  const lasted = clock.length(alarm.end - alarm.start + clock.step);
  return [
    make("h3.headline", `Alarm ${alarm.number}: `, stateBadge(content, alarm.state)),
    make(
      "p",
      `${content.tracks[alarm.track].name}, ${clock.between(alarm.start, alarm.end)} (${lasted}). ${ENDINGS[alarm.ending]}.`,
      others.length > 0 && ` At times it was called: ${others.join("; ")}.`,
      alarm.news.map(([time, clause]) => ` At ${clock.at(time)}, ${clause}.`),
    ),
    content.scores &&
      make("p", `True fault: ${trueName(content, alarm.truth)}. `, judgementMark(alarm)),
    make(
      "nav",
      make("a", { href: `#listed/${alarm.number}` }, "Back to the list"),
      make("a", { href: `#on-timeline/${alarm.number}` }, "Show on the timeline"),
      previous && alarmLink(previous, "Previous"),
      next && alarmLink(next, "Next"),
    ),
    alarm.evidence &&
      make(
        "p.quiet",
        `The sentences sum up the rows ${clock.between(alarm.evidence.from, alarm.evidence.to)}. `,
        "A sensor's share is its part of all that was unexpected in those rows. ",
        "One inside its band can count, if it disagrees with the others or with its own past.",
      ),
  ];
}

function trendsKey({ content, clock }) {
  const { stride, runsLeftOut } = content.trends;
  return make(
    "p.quiet",
    "The solid line is the reading. The dashed line is what the model expected, in a band of ",
    `${BAND_SIGMAS} standard deviations. Alarms lie between dotted lines. Drag to zoom.`,
    stride > 1 &&
      make(
        "b",
        ` This large report holds sensors at lower resolution: the lowest and highest reading of every ${clock.length(stride * clock.step)}.`,
        " Where there is room, an alarm's own sensors are in full as it begins and ends.",
      ),
    runsLeftOut > 0 &&
      make("b", ` It has no room for the trends of ${counted(runsLeftOut, "run")}.`),
  );
}

function evidencePart(report) {
  const { content, clock } = report;
  const [summary, controls, figures] = [make("div"), make("span.controls"), make("div")];
  const attention = make("div");
  const trends = new Map(); // by sensor
  let track, view;

  function remove(sensor) {
    const { figure, chart } = trends.get(sensor);
    chart?.destroy();
    figure.remove();
    trends.delete(sensor);
  }

  async function add(sensor, finding) {
    if (trends.has(sensor)) return;
    const trend = { plot: make("div.plot"), readout: make("p.readout") };
    const said =
      finding &&
      make(
        "p",
        `${finding.text}. `,
        make("span.quiet", `Its share of the evidence is ${percent(finding.share)}.`),
      );
    const caption = make(
      "figcaption",
      make("div", sensorLabel(content, sensor), said),
      button("Remove", () => remove(sensor)),
    );
    trend.figure = figures.appendChild(make("figure", caption, trend.plot, trend.readout));
    trends.set(sensor, trend);
    trend.plot.style.minHeight = `${TREND_HEIGHTS[content.sensors[sensor].switch ? "switch" : "measurement"]}px`;
    const points = await loadPoints(report, track, sensor);
    if (trends.get(sensor) !== trend) return; // the reader has moved on
    if (points.times.length) trend.chart = drawTrend(report, trend, view, track, sensor, points);
    else fill(trend.readout, "This report has no room for these rows.");
  }

  const options = content.sensors.map(({ name, description }, value) =>
    make("option", { value }, `${name} ${description}`.trim()),
  );
  const picker = make(
    "select",
    { ariaLabel: "Add a sensor" },
    make("option", { value: "" }, "Add a sensor…"),
    options,
  );
  picker.onchange = async () => {
    const sensor = Number(picker.value);
    picker.value = "";
    await add(sensor);
    trends.get(sensor)?.figure.scrollIntoView({ block: "nearest" });
  };

  function show(index, from, to, sensors, findings = []) {
    [...trends.keys()].forEach(remove);
    track = index;
    const { from: first, to: last } = content.tracks[track];
    view = makeView(clock, first, last + clock.step, () =>
      trends.forEach(({ chart }) => chart?.follow()),
    );
    const margin = Math.max(ROWS_AROUND * clock.step, (to - from) / 10);
    view.set(Math.max(from - margin, first), Math.min(to + margin, last + clock.step));
    fill(controls, picker, view.controls);
    const shown = sensors.length ? sensors : [...content.sensors.keys()].slice(0, DEFAULT_SENSORS);
    return Promise.all(
      shown.map((sensor) =>
        add(
          sensor,
          findings.find((each) => each.sensor === sensor),
        ),
      ),
    );
  }

  function showAlarm(alarm) {
    fill(summary, alarmSummary(report, alarm));
    fill(attention, alarm.attention && attentionMap(report, alarm.attention));
    const latest =
      alarm.ending === "standing" ? (content.tracks[alarm.track].evidence?.ranked ?? []) : [];
    const sensors = [...sensorsOf(alarm), ...latest.slice(0, 1).map(({ sensor }) => sensor)];
    return show(alarm.track, alarm.start, alarm.end, sensors, alarm.evidence?.ranked);
  }

  function showMoment(index, from, to, sensor) {
    const back = make(
      "nav",
      button("Back", () => history.back()),
      make("a", { href: "#timeline" }, "To the timeline"),
    );
    fill(
      summary,
      make("h3.headline", `${content.tracks[index].name}, ${clock.between(from, to)}`),
      back,
    );
    fill(attention);
    return show(index, from, to, sensor === undefined ? [] : [sensor]);
  }

  const { to: end } = content.tracks[0];
  return {
    element: section(
      "evidence",
      "Evidence",
      ...[summary, controls, figures, trendsKey(report), attention],
    ),
    start: () => (content.alarms.length ? showAlarm(content.alarms[0]) : showMoment(0, end, end)),
    fit: () => trends.forEach(({ chart }) => chart?.fit()),
    showAlarm,
    showMoment,
  };
}
