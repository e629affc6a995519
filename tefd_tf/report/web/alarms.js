// The alarm table, with its filters. Standing alarms come first, and then the latest.

const ENDINGS = {
  standing: "Standing",
  cleared: "Cleared",
  stopped: "Plant stopped",
  superseded: "Another alarm took over",
  run_ended: "Rows ended",
};
const JUDGEMENT_SIGNS = {
  "false alarm": "✕",
  "wrong name": "≠",
  "right name": "✓",
  "not scored": "–",
};

/** Those that it was ranked on, then those that it suspects or that joined it. */
function sensorsOf(alarm) {
  return [
    ...new Set([...(alarm.evidence?.ranked ?? []).map(({ sensor }) => sensor), ...alarm.others]),
  ];
}

function judgementMark({ judgement }) {
  return make(
    `span.judgement.${judgement.replace(" ", "-")}`,
    `${JUDGEMENT_SIGNS[judgement]} ${judgement}`,
  );
}

function alarmColumns({ content, clock }) {
  const text = (heading, key) => ({ heading, key, cell: key });
  const lasted = (alarm) => alarm.end - alarm.start + clock.step;
  const severalRuns =
    content.tracks.length === 1 && new Set(content.alarms.map(({ run }) => run)).size > 1;
  const sensorNames = (alarm) => sensorsOf(alarm).map((sensor) => content.sensors[sensor].name);
  return [
    {
      heading: "No.",
      key: (alarm) => alarm.number,
      cell: (alarm) => alarmLink(alarm, alarm.number),
    },
    {
      heading: "Alarm",
      key: (alarm) => stateName(content, alarm.state),
      cell: (alarm) => alarmLink(alarm, stateBadge(content, alarm.state)),
    },
    content.tracks.length > 1 && text("Unit", (alarm) => content.tracks[alarm.track].name),
    severalRuns && text("Run", (alarm) => alarm.run),
    {
      heading: "Start",
      key: (alarm) => alarm.start,
      cell: (alarm) => make("time", clock.at(alarm.start)),
    },
    { heading: "Lasted", key: lasted, cell: (alarm) => make("time", clock.length(lasted(alarm))) },
    {
      ...text("Status", (alarm) => ENDINGS[alarm.ending]),
      cell: (alarm) =>
        make(alarm.ending === "standing" ? "b.standing" : "span", ENDINGS[alarm.ending]),
    },
    text("Sensors", (alarm) => sensorNames(alarm).join(", ")),
    content.scores && text("True fault", (alarm) => trueName(content, alarm.truth)),
    content.scores && { heading: "Verdict", key: (alarm) => alarm.judgement, cell: judgementMark },
  ].filter(Boolean);
}

function alarmsPart(report) {
  const { content, clock } = report;
  const { alarms } = content;
  if (!alarms.length)
    return { element: section("alarms", "Alarms", make("p", "No alarm was raised.")) };
  const columns = alarmColumns(report);
  const table = makeTable(columns, alarms, { rowId: (alarm) => `alarm-row-${alarm.number}` });
  const tally = make("span.quiet", { role: "status" });
  const search = make("input", {
    type: "search",
    placeholder: "Search",
    ariaLabel: "Search the alarms",
    oninput: filter,
  });
  const choices = new Map();
  for (const { heading, key } of columns) {
    if (!["Alarm", "Unit", "Status", "True fault", "Verdict"].includes(heading)) continue;
    const options = [...new Set(alarms.map(key))].sort(
      new Intl.Collator("en", { numeric: true }).compare,
    );
    const any = make("option", { value: "" }, `${heading}: any`);
    const select = make(
      "select",
      { ariaLabel: heading, onchange: filter },
      any,
      options.map((value) => make("option", { value }, value)),
    );
    choices.set(heading, { select, key });
  }

  function words(alarm) {
    const descriptions = sensorsOf(alarm).map((sensor) => content.sensors[sensor].description);
    const cells = columns.map(({ key }) => key(alarm)).filter((cell) => typeof cell === "string");
    return [...cells, ...descriptions, clock.at(alarm.start)].join("\n").toLowerCase();
  }

  function filter() {
    const wanted = search.value.trim().toLowerCase();
    const chosen = (alarm) =>
      [...choices.values()].every(({ select, key }) => ["", key(alarm)].includes(select.value));
    const found = alarms.filter(
      (alarm) => chosen(alarm) && (!wanted || words(alarm).includes(wanted)),
    );
    fill(
      tally,
      found.length < alarms.length &&
        `${whole(found.length)} of ${counted(alarms.length, "alarm")} match.`,
    );
    table.setRows(found);
  }

  /** Drops every filter but this one. */
  function only(heading, value) {
    search.value = "";
    for (const [name, { select }] of choices) {
      const offered = [...select.options].some((option) => option.value === value);
      if (name === heading && !offered) select.append(make("option", { value }, value));
      select.value = name === heading ? value : "";
    }
    filter();
  }

  const leftOut = content.alarmCount - alarms.length;
  const rule = `An alarm is raised after ${content.delays.on} abnormal rows, and clears after ${content.delays.off} normal ones.`;
  return {
    element: section(
      "alarms",
      `Alarms: ${whole(content.alarmCount)}`,
      make(
        "p.quiet",
        rule,
        leftOut > 0 &&
          ` Left out: ${counted(leftOut, "older, shorter alarm")}, none of them standing.`,
      ),
      make(
        "p",
        make(
          "span.controls",
          search,
          [...choices.values()].map(({ select }) => select),
        ),
        tally,
      ),
      table.element,
    ),
    only,
    rowOf(alarm) {
      const row = () => document.getElementById(`alarm-row-${alarm.number}`);
      table.reveal(alarm);
      if (!row()) {
        only();
        table.reveal(alarm);
      }
      return row();
    },
  };
}
