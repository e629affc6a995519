// Puts the parts together. Each gives an `element`, and may `start` once that is on the page and
// `fit` itself to a new width.

function reportHeader({ content, clock, last }, parts, dataTroubles) {
  const link = ({ element: { id } }) =>
    make("a", { href: `#${id}` }, id[0].toUpperCase() + id.slice(1));
  return make(
    "header",
    make("h1", content.title),
    make(
      "p",
      "Data up to ",
      make("b", clock.at(last)),
      `: ${counted(content.rows, "row")} of ${counted(content.sensors.length, "sensor")}`,
      dataTroubles.length > 0 && [
        ", with ",
        make("a", { href: "#quality" }, dataTroubles.join(", ")),
      ],
      `. ${clock.note}`,
    ),
    make("nav", parts.map(link)),
  );
}

/** Draws what content.py gives into `root`. Returns a function that stops it, before a redraw. */
async function showReport(root, content) {
  const report = {
    content,
    clock: makeClock(content.clock),
    last: content.tracks.reduce((time, track) => Math.max(time, track.to), -Infinity),
    alarms: new Map(content.alarms.map((alarm) => [alarm.number, alarm])),
    trendTimes: await unpackAll(content.trends, {
      times: Float64Array,
      track: Float32Array,
      startsRun: Uint8Array,
    }),
  };
  const [timeline, alarms, evidence, quality] = [
    await timelinePart(report),
    alarmsPart(report),
    evidencePart(report),
    qualityPart(report),
  ];
  const parts = [
    nowPart(report),
    timeline,
    alarms,
    evidence,
    quality,
    ...(content.scores ? [scoresPart(report)] : []),
  ];
  fill(
    root,
    reportHeader(report, parts, quality.summary),
    parts.map(({ element }) => element),
  );
  await Promise.all(parts.map((part) => part.start?.()));

  const withAlarm = (route) => (number) =>
    report.alarms.has(number) && route(report.alarms.get(number));
  const routes = {
    alarm: withAlarm((alarm) => {
      evidence.showAlarm(alarm);
      evidence.element.scrollIntoView();
    }),
    listed: withAlarm((alarm) => {
      const row = alarms.rowOf(alarm);
      row.querySelector("a").focus();
      row.scrollIntoView({ block: "center" });
    }),
    "on-timeline": withAlarm((alarm) => {
      timeline.focus(alarm);
      timeline.element.scrollIntoView();
    }),
    trends(...place) {
      evidence.showMoment(...place);
      evidence.element.scrollIntoView();
    },
    "true-fault"(label) {
      alarms.only?.("True fault", trueName(content, label));
      alarms.element.scrollIntoView();
    },
  };

  let width = root.clientWidth;
  function fit() {
    if (width !== root.clientWidth) parts.forEach((part) => part.fit?.());
    width = root.clientWidth;
  }
  // Charts are pictures, so they are drawn again at the paper's width.
  const printing = (on) => () => {
    root.classList.toggle("printing", on);
    fit();
  };
  const listeners = {
    hashchange: () => followAddress(routes),
    // A link to the address that is already shown changes nothing by itself.
    click: ({ target }) => target.closest("a")?.hash === location.hash && followAddress(routes),
    resize: fit,
    beforeprint: printing(true),
    afterprint: printing(false),
  };
  const stopper = new AbortController();
  for (const [event, listener] of Object.entries(listeners))
    addEventListener(event, listener, { signal: stopper.signal });
  fit();
  followAddress(routes);
  root.dataset.ready = "";
  return () => stopper.abort();
}
