// All units at a glance, and the alarms that need someone. Each part has an `element` and `show`.

const FIRST_TILES = 18; // so that the alarms still begin on the first screen
const EPOCH_SECONDS = [6e8, 4e9]; // 1989 and 2096, as the reader takes such numbers
const BYSTANDER = 0.1; // with less than this of the first one's share, a sensor shows only its noise

function liveKind(model, state) {
  if (state === model.classes[0]) return "normal";
  return Object.hasOwn(KINDS, state) && !["fault", "normal"].includes(state) ? state : "fault";
}

function liveBadge(model, state) {
  const kind = liveKind(model, state);
  return badge(kind, kind === "fault" ? faultName(state) : KINDS[kind].label);
}

/** A bare number, such as the `1` of rows that name no unit, makes a poor heading. */
function unitTitle(unit) {
  return /^\d+$/.test(unit) ? `Unit ${unit}` : unit;
}

function unitAddress(unit, alarm) {
  const query = new URLSearchParams({ unit, ...(alarm && { alarm: alarm.id }) });
  return `?${query}${alarm ? `#alarm/${alarm.id}` : ""}`;
}

function shownTime(time) {
  const [earliest, latest] = EPOCH_SECONDS;
  const seconds = [time, time / 1000].find((each) => earliest < each && each < latest);
  return String(seconds ? new Date(1000 * seconds).toISOString().replace(".000", "") : time)
    .replace(/(\d)T(\d)/, "$1 $2")
    .replace(/(\+00:00|Z)$/, " UTC");
}

function awaitsSomeone(alarm) {
  return !alarm.acknowledged && !alarm.shelved;
}

/** Calls `draw` only when its data has changed, so that a click never lands on a stale element. */
function whenChanged(draw) {
  let drawn;
  return (...data) => {
    const now = JSON.stringify(data);
    if (now !== drawn) draw(...data);
    drawn = now;
  };
}

function unitTile(model, unit, awaiting) {
  const state = unit.alarm ?? unit.state;
  const kind = liveKind(model, state);
  const brief = !unit.alarm && kind !== "normal" && kind !== "stopped";
  return [
    make("h3", unitTitle(unit.unit)),
    make("p", unit.finished ? "Finished" : liveBadge(model, state), brief && ", no alarm so far"),
    awaiting > 0 && make("p.awaiting", `${whole(awaiting)} to acknowledge`),
    make("p.quiet", `Last row: ${shownTime(unit.time)}`),
  ];
}

function unitsPart() {
  const kinds = Object.keys(KINDS);
  const collator = new Intl.Collator("en", { numeric: true });
  const [heading, tiles, rest] = [make("h2"), make("div.tiles"), make("div")];
  const search = make("input", { type: "search", placeholder: "Find a unit", oninput: draw });
  const links = new Map(); // kept by unit, so that one keeps its focus while its row changes
  let [shown, latest] = [FIRST_TILES];

  function draw() {
    const { model, units, alarms } = latest;
    const awaiting = new Map();
    for (const { unit } of alarms.filter(awaitsSomeone))
      awaiting.set(unit, (awaiting.get(unit) ?? 0) + 1);
    // Without an alarm, a flicker of state must not shuffle the tiles.
    const rank = (unit) =>
      unit.alarm
        ? kinds.indexOf(liveKind(model, unit.alarm))
        : kinds.length + (awaiting.has(unit.unit) ? 0 : 1 + unit.finished);
    const wanted = search.value.trim().toLowerCase();
    const found = units
      .filter(({ unit }) => unit.toLowerCase().includes(wanted))
      .sort((a, b) => rank(a) - rank(b) || collator.compare(a.unit, b.unit));
    const ordered = found.slice(0, shown).map((unit) => {
      if (!links.has(unit.unit)) links.set(unit.unit, make("a", { href: unitAddress(unit.unit) }));
      const link = links.get(unit.unit);
      link.className = `card tile ${liveKind(model, unit.alarm ?? unit.state)}`;
      fill(link, unitTile(model, unit, awaiting.get(unit.unit)));
      return link;
    });
    const moved = ordered.some((link, place) => tiles.children[place] !== link);
    if (moved || ordered.length !== tiles.children.length) tiles.replaceChildren(...ordered);
    const standing = units.filter((unit) => unit.alarm).length;
    fill(heading, `${counted(units.length, "unit")}, ${whole(standing)} in alarm`);
    search.hidden = units.length <= FIRST_TILES;
    showRest(shown, found.length);
  }

  const showRest = whenChanged((count, total) =>
    fill(
      rest,
      more(count, total, () => draw((shown *= MORE_FACTOR))),
    ),
  );
  return {
    element: make("section", { id: "units" }, heading, make("p", search), tiles, rest),
    show: (plant) => draw((latest = plant)),
  };
}

function alarmStatus(alarm) {
  const over = alarm.ending === "cleared" ? "Returned to normal" : "Ended";
  const until = alarm.shelved && shownTime(alarm.shelved_until);
  return [
    alarm.end === null ? "Standing" : over,
    ", ",
    make(
      awaitsSomeone(alarm) ? "span.awaiting" : "span",
      alarm.acknowledged ? "acknowledged" : "unacknowledged",
    ),
    until && make("p.quiet", `Shelved until ${until}`),
  ];
}

function alarmRemarks(alarm) {
  const sensors = alarm.sensors
    .filter(({ share }) => share >= BYSTANDER * alarm.sensors[0].share)
    .map(({ sensor, direction }) => `${sensor} ${direction}`);
  return [
    sensors.join(", "),
    alarm.note && make("p.quiet", alarm.note),
    alarm.verdict && make("p", "Verdict: ", make("b", alarm.verdict)),
    alarm.comments.map(({ operator, text }) =>
      make("p", operator && `${operator}: `, make("i", text)),
    ),
  ];
}

/** `run` calls an action, and then brings the page up to date. */
function openAlarmsPart(run) {
  let model;
  const act = (text, action) => button(text, () => run(action));
  const columns = [
    {
      heading: "No.",
      cell: (alarm) => make("a", { href: unitAddress(alarm.unit, alarm) }, alarm.id),
    },
    { heading: "Alarm", cell: (alarm) => liveBadge(model, alarm.state) },
    { heading: "Unit", cell: (alarm) => make("a", { href: unitAddress(alarm.unit) }, alarm.unit) },
    { heading: "Start", cell: (alarm) => make("time", shownTime(alarm.start)) },
    { heading: "Status", cell: alarmStatus },
    { heading: "Details", cell: alarmRemarks },
    {
      heading: "Actions",
      cell: (alarm) =>
        make(
          "span.controls",
          !alarm.acknowledged &&
            act("Acknowledge", () => send(`api/alarms/${alarm.id}/acknowledge`, {})),
          act("Verdict", () => askForVerdict(alarm, model)),
          act("Shelve", () => askToShelve(alarm)),
          act("Comment", () => askForComment(alarm)),
        ),
    },
  ];
  const heading = make("h2");
  const table = makeTable(columns, [], { rowId: (alarm) => `alarm-${alarm.id}` });
  // Those that await someone, then those that stand, the shelved, and what has been dealt with.
  const rank = (alarm) => {
    const over = alarm.end !== null;
    if (awaitsSomeone(alarm)) return over ? 1 : 0;
    return alarm.shelved ? 3 : over ? 4 : 2;
  };
  const draw = whenChanged((alarms) => {
    const standing = alarms.filter((alarm) => alarm.end === null).length;
    const awaiting = alarms.filter(awaitsSomeone).length;
    fill(heading, `Alarms: ${whole(standing)} standing, ${whole(awaiting)} to acknowledge`);
    table.setRows([...alarms].sort((a, b) => rank(a) - rank(b) || b.id - a.id));
    table.element.hidden = !alarms.length;
  });
  return {
    element: make("section", { id: "open-alarms" }, heading, table.element),
    show(plant) {
      model = plant.model;
      draw(plant.alarms);
    },
  };
}

function modelPart(run) {
  const element = make("div");
  const draw = whenChanged((model) =>
    fill(
      element,
      model.refit &&
        make(
          "p.offer",
          "A refitted model is ready. ",
          button("Compare", () => run(() => askToTakeUp(model.refit))),
        ),
      make(
        "p.quiet",
        `Model ${model.id}, which knows ${counted(model.classes.length - 1, "fault")}. `,
        model.new_names.length > 0 &&
          `Until it is refitted, it does not know: ${model.new_names.join(", ")}. `,
        model.earlier.length > 0 && button("Go back", () => run(() => askToGoBack(model))),
      ),
    ),
  );
  return { element, show: ({ model }) => draw(model) };
}
