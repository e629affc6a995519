// One unit: its state now, and below its alarms the report of its stored rows.

const REPORT_EVERY_MS = 15000;

function unitHeadPart(name, run) {
  const card = make("div");
  const retire = button("Retire this unit", () => run(() => askToRetire(name)));
  return {
    element: make("section", { id: "units" }, card, make("p", retire)),
    show({ model, units, alarms }) {
      const unit = units.find((each) => each.unit === name);
      retire.hidden = !unit;
      if (!unit) return fill(card, make("p", "This unit is not being watched."));
      const [, ...lines] = unitTile(model, unit, alarms.filter(awaitsSomeone).length);
      fill(card, make(`article.card.${liveKind(model, unit.alarm ?? unit.state)}`, lines));
    },
  };
}

/** It is drawn anew as rows come, until the reader zooms or follows a link in it. */
function unitReportPart(query) {
  const root = document.getElementById("report");
  const status = make("p.quiet");
  let [paused, busy, drawnAt, drawnFor, stop] = [false, false, -Infinity];

  function pause() {
    paused = true;
    fill(status, "These trends are held still while you look at them. ", button("Update", resume));
  }

  function resume() {
    history.replaceState(null, "", unitAddress(query.unit));
    [paused, query] = [false, { unit: query.unit }];
    draw();
  }

  async function draw() {
    busy = true;
    try {
      const content = await get("api/report", query);
      if (paused) return;
      stop?.();
      root.style.minHeight = `${root.offsetHeight}px`; // or the page would jump while it is drawn
      stop = await showReport(root, content);
      root.style.minHeight = "";
      fill(status, `The last ${counted(content.rows, "row")}, kept up to date.`);
      if (location.hash) pause();
    } catch (error) {
      fill(status, `The trends cannot be shown. ${error.message}`);
    } finally {
      [busy, drawnAt] = [false, performance.now()];
    }
  }

  for (const event of ["pointerdown", "keydown"]) root.addEventListener(event, pause);
  return {
    element: section("history", "History", status),
    show({ units }) {
      const time = units.find(({ unit }) => unit === query.unit)?.time ?? null;
      if (paused || busy || time === drawnFor || performance.now() - drawnAt < REPORT_EVERY_MS)
        return;
      drawnFor = time;
      draw();
    },
  };
}
