// An evaluation: its figures with their meanings, each fault's, and the confusion matrix.

const MATRIX_NAME_WIDTH = 150; // pixels, at least
const MATRIX_CELL_WIDTH = 22;
const LARGEST_ERRORS = 5;

/** A row for each class that has any, with its `right` state, which is unknown for a new fault. */
function confusionRows(content) {
  const rows = content.scores.confusion.map((counts, label) => {
    const known = content.states
      .slice(0, content.classCount)
      .indexOf(content.scores.classes[label], 1);
    const right = label && (known > 0 ? known : content.classCount);
    return { label, counts, right, total: counts.reduce((a, b) => a + b) };
  });
  return rows.filter((row) => row.total);
}

function largestErrors(content, rows) {
  const errors = rows.flatMap((row) =>
    row.counts.map((count, state) => ({ ...row, count, state })),
  );
  const largest = errors
    .filter(({ count, state, right }) => count && state !== right)
    .sort((a, b) => b.count - a.count);
  const line = ({ label, state, count, total }) =>
    make(
      "li",
      trueFaultLink(label, trueName(content, label)),
      " was called ",
      make("b", stateName(content, state)),
      ` in ${counted(count, "row")} (${percent(count / total)}).`,
    );
  return (
    largest.length > 0 && [
      make("h3", "Largest errors"),
      make("ol.errors", largest.slice(0, LARGEST_ERRORS).map(line)),
    ]
  );
}

/** Columns go by letters, and on to a further table where `width` runs out, so none is cut off. */
function confusionMatrix(content, rows, width) {
  const states = [...content.states.keys()].filter((state) =>
    rows.some((row) => row.counts[state] || row.right === state),
  );
  const letters = (place) =>
    (place < 26 ? "" : letters(Math.floor(place / 26) - 1)) +
    String.fromCharCode(65 + (place % 26));
  const letter = (state) => letters(states.indexOf(state));

  function cell({ label, counts, right, total }, state) {
    const share = counts[state] / total;
    const title = `${trueName(content, label)} called ${stateName(content, state)}: ${counted(counts[state], "row")}`;
    const element = make(
      state === right ? "td.right" : "td",
      { title },
      share > 0 && percent(share).slice(0, -1),
    );
    element.style.background = `rgb(${state === right ? "44 122 75" : "179 38 30"} / ${share && 5 + 45 * share}%)`;
    return element;
  }

  const perTable = Math.max(Math.floor((width - MATRIX_NAME_WIDTH) / MATRIX_CELL_WIDTH), 1);
  const tables = [];
  for (let first = 0; first < states.length; first += perTable) {
    const columns = states.slice(first, first + perTable);
    const headings = columns.map((state) =>
      make("th", { title: stateName(content, state) }, letter(state)),
    );
    const line = (row) =>
      make(
        "tr",
        make("th", make("b", letter(row.right)), " ", trueName(content, row.label)),
        columns.map((state) => cell(row, state)),
      );
    tables.push(
      make(
        "table.matrix",
        make("thead", make("tr", make("th"), headings)),
        make("tbody", rows.map(line)),
      ),
    );
  }
  const rowless = states.filter(
    (state) => state >= content.classCount || !rows.some((row) => row.right === state),
  );
  return [
    tables,
    make(
      "p",
      rowless.map((state) => [make("b", letter(state)), ` ${stateName(content, state)}. `]),
    ),
  ];
}

function scoresPart({ content }) {
  const { figures, caveats, faultHeadings, faults, faultNames, classes } = content.scores;
  const [rows, matrix] = [confusionRows(content), make("div", { id: "confusion" })];
  const figure = ([caption, value, meaning]) =>
    make("div", make("dt", caption), make("dd", make("b", value), make("p.quiet", meaning)));
  const columns = faultHeadings.map(([heading], place) => ({
    heading,
    cell: (i) => make("time", faults[i][place]),
  }));
  columns[0].cell = (i) => trueFaultLink(classes.indexOf(faultNames[i]), faultName(faults[i][0]));
  const meanings = faultHeadings
    .filter(([, meaning]) => meaning)
    .map(([heading, meaning]) => [make("b", heading), ` is ${meaning}; `]);
  const fit = () => fill(matrix, confusionMatrix(content, rows, matrix.clientWidth));
  return {
    element: section(
      "scores",
      "Scores",
      caveats.map((caveat) => make("p", make("b", caveat))),
      make("dl", figures.map(figure)),
      faults.length > 0 && [
        make("h3", "By fault"),
        make("p.quiet", meanings, "times are medians over its events."),
        makeTable(columns, [...faults.keys()], { firstRows: Infinity }).element,
      ],
      largestErrors(content, rows),
      make("h3", "Confusion matrix"),
      make(
        "p.quiet",
        "Each line is a true class, and gives the percentage of its rows that got each column's state. The right answer is boxed.",
      ),
      matrix,
    ),
    start: fit,
    fit,
  };
}
