// A table that sorts, shows its first rows until asked for more, and stacks on a narrow screen.

const FIRST_ROWS = 10;

/** Each column has a `heading`, a `cell(row)`, and perhaps a `key(row)` to sort by. */
function makeTable(columns, rows, { firstRows = FIRST_ROWS, rowId } = {}) {
  const element = make("div");
  const collator = new Intl.Collator("en", { numeric: true });
  let [shown, sortedBy, direction] = [firstRows, null, 1];

  function sorted() {
    if (!sortedBy) return rows;
    const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
    return [...rows].sort((a, b) => direction * compare(sortedBy.key(a), sortedBy.key(b)));
  }

  function heading(column, place) {
    if (!column.key) return make("th.unsorted", column.heading);
    const active = column === sortedBy;
    const sort = () => {
      [sortedBy, direction] = [column, active ? -direction : 1];
      draw();
      element.querySelectorAll("th")[place].firstChild.focus();
    };
    const [ariaSort, arrow] = direction > 0 ? ["ascending", "↑"] : ["descending", "↓"];
    const sign = make("span.arrow", { ariaHidden: "true" }, active ? arrow : "↕");
    return make("th", active && { ariaSort }, button([column.heading, sign], sort));
  }

  function line(row) {
    const cells = columns.map((column) => {
      const cell = make("td", make("div", column.cell(row)));
      cell.dataset.heading = column.heading;
      return cell;
    });
    return make("tr", rowId && { id: rowId(row) }, cells);
  }

  function draw(count = shown) {
    shown = count;
    const body = make("tbody", sorted().slice(0, shown).map(line));
    const table = make("table.list", make("thead", make("tr", columns.map(heading))), body);
    fill(
      element,
      table,
      more(shown, rows.length, () => draw(shown * MORE_FACTOR)),
    );
  }

  draw();
  return {
    element,
    reveal: (row) => draw(Math.max(shown, sorted().indexOf(row) + 1)),
    setRows(others) {
      rows = others;
      draw();
    },
  };
}
