// What an operator can do. Each action asks in a dialog, which stays open if it is refused.

const SHELF_HOURS = [1, 4, 8, 12, 24];
const LOG_HOURS = [8, 12, 24, 168];

function field(label, control) {
  return make("label", label, control);
}

/** `act` is given the form's values by name. Resolves when the dialog has closed. */
function ask(heading, controls, verb, act) {
  const problem = make("p.awaiting", { role: "alert" });
  const buttons = [make("button", verb), button("Cancel", () => dialog.close())];
  const form = make("form", make("h2", heading), controls, problem, make("p.controls", buttons));
  const dialog = document.body.appendChild(make("dialog", form));
  form.onsubmit = async (event) => {
    event.preventDefault();
    buttons[0].disabled = true;
    try {
      await act(Object.fromEntries(new FormData(form)));
      dialog.close();
    } catch (error) {
      fill(problem, error.message);
    }
    buttons[0].disabled = false;
  };
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.remove())));
}

function hoursChoice(choices, ...others) {
  const options = choices.map((value) => make("option", { value }, counted(value, "hour")));
  return make("select", { name: "hours" }, options, others);
}

function askForToken() {
  const input = make("input", { name: "token", type: "password", required: true });
  return ask("This service needs its token", field("Token", input), "Open", ({ token }) => {
    sessionStorage.setItem("token", token.trim());
    return get("api/model");
  });
}

function askForLog() {
  const choice = hoursChoice(LOG_HOURS, make("option", { value: "" }, "The whole log"));
  return ask("Download the log", field("The last", choice), "Download", ({ hours }) =>
    downloadLog(hours),
  );
}

function askToShelve(alarm) {
  const off = alarm.shelved && make("option", { value: 0 }, "Take it off the shelf");
  const controls = [
    make("p.quiet", "Until then, this unit's alarms of this name are set aside."),
    field("For", hoursChoice(SHELF_HOURS, off)),
    field("Reason", make("input", { name: "text" })),
  ];
  return ask(`Shelve alarm ${alarm.id}`, controls, "Shelve", (values) =>
    send(`api/alarms/${alarm.id}/shelve`, values),
  );
}

function askForComment(alarm) {
  const text = make("textarea", { name: "text", required: true, rows: 3 });
  return ask(`Comment on alarm ${alarm.id}`, field("Comment", text), "Save", (values) =>
    send(`api/alarms/${alarm.id}/comment`, values),
  );
}

function askForVerdict(alarm, model) {
  const radio = (value) => make("input", { type: "radio", name: "kind", value, required: true });
  const other = radio("");
  const name = make("input", { name: "name", oninput: () => (other.checked = true) });
  name.setAttribute("list", "fault-names");
  const known = [...model.classes.slice(1), ...model.new_names];
  const controls = [
    make("label", radio("right"), " The alarm was right"),
    make("label", radio("normal"), " This was normal"),
    make("label", other, " This was another fault"),
    field("Its name, old or new", name),
    make(
      "datalist",
      { id: "fault-names" },
      known.map((value) => make("option", { value })),
    ),
    make("p.quiet", "The model learns from verdicts when it is refitted."),
  ];
  return ask(`What was alarm ${alarm.id}?`, controls, "Save", (values) =>
    send(`api/alarms/${alarm.id}/verdict`, { verdict: values.kind || values.name }),
  );
}

function askToRetire(unit) {
  const text = make("p", "Its alarm ends, and it is no longer waited for. A new row brings it back.");
  return ask(`Retire ${unit}`, text, "Retire", async () => {
    await send(`api/units/${encodeURIComponent(unit)}`, {}, "DELETE");
    location.assign(".");
  });
}

function askToTakeUp({ comparison, remarks }) {
  const columns = Object.keys(comparison[0] ?? {}).map((heading) => ({
    heading,
    cell: (row) => row[heading],
  }));
  const table = makeTable(columns, comparison, { firstRows: Infinity }).element;
  const caption = make("p", "The share of held-out rows that each model names rightly:");
  const controls = [caption, table, remarks.map((remark) => make("p.quiet", remark))];
  return ask("Take up the refitted model", controls, "Take it up", () => send("api/model", {}));
}

function askToGoBack(model) {
  const text = make("p", `The model ${model.earlier.at(-1)} takes over. Rows and alarms stay.`);
  return ask("Go back to the earlier model", text, "Go back", () => send("api/model/rollback", {}));
}
