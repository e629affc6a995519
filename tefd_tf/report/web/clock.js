// Times and lengths of time as text, on the plant's clock whatever the reader's own zone is.

const MINUTE = 60;
const HOUR = 3600;
const DAY = 86400;
const ROUND_SECONDS = [0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 15, 30];
const ROUND_TIMES = [
  ...ROUND_SECONDS,
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * MINUTE),
  ...[1, 2, 3, 6, 12].map((hours) => hours * HOUR),
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 10000].map((days) => days * DAY),
];

/** `kind` is "dated", "elapsed" or "rows"; `step` is the time that a row covers. */
function makeClock({ kind, step, zone }) {
  const timeZone = zone ?? "UTC";
  // Swedish happens to write dates as ISO 8601 does.
  const calendar = new Intl.DateTimeFormat("sv-SE", {
    timeZone,
    dateStyle: "short",
    timeStyle: "medium",
  });

  /** The day and the time of day, with no finer part than `resolution` calls for. */
  function dayAndTime(time, resolution) {
    const moment = new Date(Math.round(1000 * Math.abs(time)));
    const days = Math.floor(Math.abs(time) / DAY);
    const elapsed = [days ? `${days} d` : "", moment.toISOString().slice(11, 19)];
    const [day, ofDay] = kind === "dated" ? calendar.format(1000 * time + 0.5).split(" ") : elapsed;
    const sign = kind === "elapsed" && time < 0 ? "-" : "";
    const fraction = resolution < 1 ? moment.toISOString().slice(19, 23) : "";
    const toMinute = kind === "dated" && resolution >= MINUTE && ofDay.endsWith(":00");
    const text = toMinute ? ofDay.slice(0, 5) : ofDay + fraction;
    return day ? [sign + day, text] : [day, sign + text];
  }

  function at(time) {
    return kind === "rows"
      ? `row ${whole(Math.round(time))}`
      : dayAndTime(time, step).join(" ").trim();
  }

  function length(amount) {
    if (kind === "rows") return counted(Math.round(amount), "row");
    const units = [
      ["days", DAY],
      ["h", HOUR],
      ["min", MINUTE],
    ];
    const [name, size] = units.find(([, size]) => amount >= 2 * size) ?? ["s", 1];
    return `${+(amount / size).toFixed(amount < 1 ? 3 : 1)} ${name}`;
  }

  /** A day is written under the first of its ticks. */
  function tickLabels(chart, ticks, axis, space, increment) {
    if (kind === "rows") return ticks.map((tick) => (Number.isInteger(tick) ? whole(tick) : ""));
    const labels = ticks.map((tick) => dayAndTime(tick, increment));
    return labels.map(([day, ofDay], i) => {
      if (increment >= DAY) return day || "0";
      return day === labels[i - 1]?.[0] ? ofDay : `${ofDay}\n${day}`;
    });
  }

  const notes = {
    dated: zone ? `Times are in ${zone}.` : "",
    elapsed: "Times are elapsed hours, minutes and seconds.",
    rows: "The data gives no times, so rows are counted.",
  };
  return {
    step,
    at,
    length,
    between: (from, to) => (from === to ? `at ${at(from)}` : `from ${at(from)} to ${at(to)}`),
    note: notes[kind],
    dated: kind === "dated",
    tzDate: (time) => uPlot.tzDate(new Date(1000 * time), timeZone),
    axis: { values: tickLabels, ...(kind === "elapsed" && { incrs: ROUND_TIMES }) },
  };
}
