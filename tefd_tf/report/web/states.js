// How each kind of state looks. A sign, a word and a bar's height each say what its colour says.

const KINDS = {
  fault: { sign: "▲", label: "Fault", colour: "#b3261e", height: 1 },
  unknown: { sign: "?", label: "Unknown fault", colour: "#9a5b00", height: 0.8 },
  bad_sensor: { sign: "◆", label: "Bad sensor", colour: "#6b3fa0", height: 0.6 },
  no_data: { sign: "✕", label: "No data", colour: "#37424a", height: 0.4 },
  stopped: { sign: "■", label: "Stopped", colour: "#75828c", height: 0.22 },
  normal: { sign: "✓", label: "Normal", colour: "#2c7a4b", height: 0.07 },
};

function kindOf(content, state) {
  if (state >= content.classCount) return content.states[state];
  return state ? "fault" : "normal";
}

function stateName(content, state) {
  const kind = kindOf(content, state);
  return kind === "fault" ? faultName(content.states[state]) : KINDS[kind].label;
}

/** A bare number would read as a count. */
function faultName(name) {
  return /^\d+$/.test(name) ? `Fault ${name}` : name;
}

function trueName(content, label) {
  if (label < 0) return "Not labelled";
  return label ? faultName(content.scores.classes[label]) : KINDS.normal.label;
}

function badge(kind, text) {
  return make(
    `span.state.${kind}`,
    make("span.sign", { ariaHidden: "true" }, KINDS[kind].sign),
    text,
  );
}

function stateBadge(content, state) {
  return badge(kindOf(content, state), stateName(content, state));
}

function sensorLabel(content, index) {
  const { name, description } = content.sensors[index];
  return [make("b", name), description && make("span.quiet", ` ${description}`)];
}
