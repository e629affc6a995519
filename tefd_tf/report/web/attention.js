// The attention CNN's map of one alarm: sensors down, time across.

const DARKEST_ATTENTION = 3; // times an even share; a mask alone can give nearly this

function attentionMap({ content, clock }, { sensors, times, weights }) {
  function cell(sensor, weight, column) {
    const title = `${content.sensors[sensor].name}, from ${clock.at(times[column])}`;
    const element = make("td", { title }, weight.toFixed(1));
    const depth = Math.min(Math.max((weight - 1) / (DARKEST_ATTENTION - 1), 0), 1);
    element.style.background = `rgb(29 92 150 / ${0.5 * depth})`;
    return element;
  }

  const axes = make(
    "tr",
    make("th", { scope: "col" }, "Sensor"),
    make("th", { colSpan: times.length }, `Time, ${clock.between(times[0], times.at(-1))}`),
  );
  const rows = sensors.map((sensor, place) =>
    make(
      "tr",
      make("th", { scope: "row" }, content.sensors[sensor].name),
      weights[place].map((weight, column) => cell(sensor, weight, column)),
    ),
  );
  return make(
    "div.attention",
    make("h3", "Where the network looked"),
    make("div", make("table.matrix", make("thead", axes), make("tbody", rows))),
    make(
      "p.quiet",
      "Each figure is a sensor's attention, where 1 is an even share. ",
      "Attention follows the fault that the network suspects, and does not prove a cause.",
    ),
  );
}
