// Puts the live page together, and keeps it up to date.

const POLL_MS = 1000;
const LATEST_ALARMS = 50; // listed besides those that stand or await acknowledgement

function livePage(root) {
  const query = Object.fromEntries(new URLSearchParams(location.search));
  const title = query.unit ? unitTitle(query.unit) : "Plant";
  const [troubles, refusal] = [make("div", { role: "status" }), make("div", { role: "alert" })];
  const showTroubles = whenChanged((texts) =>
    fill(
      troubles,
      texts.map((text) => make("p.trouble", text)),
    ),
  );
  let [heard, asked] = [null, 0];

  async function update() {
    const own = ++asked;
    try {
      const [units, alarms, health, model] = await Promise.all([
        get("api/units"),
        get("api/alarms", { latest: LATEST_ALARMS, ...(query.unit && { unit: query.unit }) }),
        get("health"),
        get("api/model"),
      ]);
      if (own !== asked) return; // a later answer is on its way
      parts.forEach((part) => part.show({ units, alarms, model }));
      const awaiting = alarms.filter(awaitsSomeone).length;
      document.title = `${awaiting ? `(${awaiting}) ` : ""}${title}`;
      showTroubles(health.troubles);
      heard = new Date();
      root.classList.remove("stale");
    } catch (error) {
      const since = heard ? ` What is shown is from ${heard.toLocaleTimeString()}.` : "";
      showTroubles([`${error.status ? error.message : "The service does not answer."}${since}`]);
      root.classList.add("stale");
      if (error.status === 401) await askForToken();
    }
  }

  async function run(action) {
    fill(refusal);
    await action().catch((error) =>
      fill(refusal, make("p.trouble", `That failed. ${error.message}`)),
    );
    await update();
  }

  const parts = query.unit
    ? [unitHeadPart(query.unit, run), openAlarmsPart(run), unitReportPart(query)]
    : [unitsPart(), openAlarmsPart(run), modelPart(run)];
  const operator = make("input", {
    placeholder: "Your name",
    ariaLabel: "Your name, for the log",
    value: localStorage.getItem("operator") ?? "",
    oninput: () => localStorage.setItem("operator", operator.value),
  });
  const tools = [
    query.unit && make("a", { href: "." }, "All units"),
    operator,
    button("Download the log", askForLog),
  ];
  const header = make("header", make("h1", title), make("span.controls", tools));
  fill(
    root,
    header,
    troubles,
    refusal,
    parts.map(({ element }) => element),
  );
  const poll = () => update().then(() => setTimeout(poll, POLL_MS));
  poll();
}

livePage(document.getElementById("live"));
