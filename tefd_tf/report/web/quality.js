// Whether the data can be trusted: gaps, lost and suspect tags, and notices such as drift.

const NOTICE_KINDS = {
  drift: "Drift",
  new_condition: "New condition",
  logging: "Logging",
  discarded: "Discarded",
};
const FIRST_QUALITY_ROWS = 5;

function qualityPart({ content, clock }) {
  const { notes, gaps, gapCount, lost, suspect, notices, noticeCount } = content.quality;
  const unitName = (entry) => content.tracks[entry.track].name;
  const unit = content.tracks.length > 1 && { heading: "Unit", key: unitName, cell: unitName };
  const time = (heading, field) => ({
    heading,
    key: (entry) => entry[field],
    cell: (entry) => trendsLink(entry, make("time", clock.at(entry[field]))),
  });
  const tag = {
    heading: "Tag",
    key: ({ sensor }) => content.sensors[sensor]?.name ?? "",
    cell: ({ sensor }) => sensor !== null && sensorLabel(content, sensor),
  };
  const rows = {
    heading: "Rows",
    key: (entry) => entry.rows,
    cell: (entry) => `${whole(entry.rows)} (${percent(entry.rows / content.rows)})`,
  };
  const length = {
    heading: "Length",
    key: (gap) => gap.to - gap.from,
    cell: (gap) => clock.length(gap.to - gap.from),
  };
  const kindName = ({ kind }) => NOTICE_KINDS[kind] ?? kind;
  const tagColumns = [tag, rows, unit, time("Longest from", "from"), time("To", "to")];
  const noticeColumns = [
    { heading: "Kind", key: kindName, cell: kindName },
    tag,
    unit,
    time("From", "from"),
    { heading: "What", cell: ({ text }) => text },
  ];

  function list(id, heading, entries, columns, none, total = entries.length, kept = "") {
    if (!total) return make("p", { id }, none);
    const table = makeTable(columns.filter(Boolean), entries, { firstRows: FIRST_QUALITY_ROWS });
    const cut =
      total > entries.length &&
      make("p.quiet", `Only the ${kept} ${whole(entries.length)} are listed.`);
    return make("div", { id }, make("h3", `${heading}: ${whole(total)}`), cut, table.element);
  }

  const noneLost = gapCount
    ? "Outside the gaps, every tag has all its readings."
    : "No reading is missing.";
  return {
    element: section(
      "quality",
      "Data quality",
      list(
        "gaps",
        "Gaps",
        gaps,
        [unit, time("From", "from"), time("To", "to"), length],
        "There is no gap.",
        gapCount,
        "longest",
      ),
      list("lost", "Tags with lost readings", lost, tagColumns, noneLost),
      list("suspect", "Suspect tags", suspect, tagColumns, "No tag is suspect."),
      list(
        "notices",
        "Drift and other notices",
        notices,
        noticeColumns,
        "The model gave no notice of drift.",
        noticeCount,
        "latest",
      ),
      notes.length > 0 && [
        make("h3", "How the data was read"),
        make(
          "ul",
          notes.map((note) => make("li", note)),
        ),
      ],
    ),
    summary: [
      gapCount && counted(gapCount, "gap"),
      lost.length && `${counted(lost.length, "tag")} with lost readings`,
      suspect.length && counted(suspect.length, "suspect tag"),
      noticeCount && counted(noticeCount, "notice"),
    ].filter(Boolean),
  };
}
