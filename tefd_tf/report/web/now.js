// The first screen: each unit's state at its last row, worst first.

const FIRST_CARDS = 6;
const RECENT_ALARMS = 3;
const NAMED_LOST_TAGS = 5;

/** Indices of the tracks: standing alarms by kind, the latest first, then silence, then the rest. */
function worstFirst({ content }) {
  const kinds = Object.keys(KINDS);
  const rank = (track) => {
    if (!track.current) return 2 * kinds.length;
    if (track.silent && !track.alarm) return kinds.indexOf("no_data");
    return kinds.indexOf(kindOf(content, track.state)) + (track.alarm ? 0 : kinds.length);
  };
  const order = (a, b) => rank(a) - rank(b) || (a.alarm ? b.since - a.since : 0);
  return [...content.tracks.keys()].sort((a, b) => order(content.tracks[a], content.tracks[b]));
}

function findingList(content, evidence, link) {
  const line = ({ sensor, text }) => make("li", link(sensor), make("br"), text);
  return make("ul.findings", evidence.ranked.map(line));
}

function nowCard({ content, clock, alarms }, index) {
  const track = content.tracks[index];
  const alarm = alarms.get(track.alarm);
  const kind = kindOf(content, track.state);
  const since = `since ${clock.at(track.since)} (${clock.length(track.to - track.since + clock.step)})`;
  const brief = !alarm && kind !== "normal" && kind !== "stopped";
  const lost = track.lost.slice(0, NAMED_LOST_TAGS).map((sensor) => content.sensors[sensor].name);
  const unnamed = track.lost.length - lost.length;
  const latest = { track: index, from: track.evidence?.from ?? track.to, to: track.to };
  const link = (sensor) => trendsLink({ ...latest, sensor }, sensorLabel(content, sensor));
  return make(
    `article.card.${track.silent && !alarm ? "no_data" : kind}`,
    make("h3", track.name),
    track.silent && make("p.headline", badge("no_data", `No rows since ${clock.at(track.to)}`)),
    make(
      track.silent ? "p" : "p.headline",
      track.silent && "Until then: ",
      stateBadge(content, track.state),
    ),
    make("p", since, brief && ", too short for an alarm so far"),
    alarm &&
      alarm.state !== track.state &&
      make("p", "Mostly called ", stateBadge(content, alarm.state)),
    alarm?.news.slice(-1).map(([time, clause]) => make("p", `At ${clock.at(time)}, ${clause}.`)),
    lost.length > 0 &&
      make("p", `No reading from ${lost.join(", ")}${unnamed ? ` and ${unnamed} more` : ""}.`),
    track.evidence && [
      findingList(content, track.evidence, link),
      make(
        "p.quiet",
        `Over the last ${clock.length(track.to - track.evidence.from + clock.step)}.`,
      ),
    ],
    make(
      "p",
      alarm
        ? alarmLink(alarm, `Open alarm ${alarm.number}`)
        : trendsLink(latest, "Open the trends"),
    ),
  );
}

function recentAlarms({ content, clock }) {
  const over = content.alarms
    .filter((alarm) => alarm.ending !== "standing")
    .slice(0, RECENT_ALARMS);
  const line = (alarm) =>
    make(
      "li",
      alarmLink(alarm, stateBadge(content, alarm.state)),
      make("br"),
      content.tracks.length > 1 && `${content.tracks[alarm.track].name}, `,
      clock.between(alarm.start, alarm.end),
    );
  return (
    over.length > 0 &&
    make("article.card", make("h3", "Latest earlier alarms"), make("ul.findings", over.map(line)))
  );
}

function nowPart(report) {
  const { content } = report;
  const current = worstFirst(report).filter((index) => content.tracks[index].current);
  const standing = content.alarms.filter((alarm) => alarm.ending === "standing").length;
  const silent = current.filter((index) => content.tracks[index].silent).length;
  const summary = [
    standing ? `${counted(standing, "alarm")} standing` : "no alarm standing",
    ...(silent ? [`${counted(silent, "unit")} silent`] : []),
  ];
  const body = make("div");
  function draw(shown) {
    const cards = current.slice(0, shown).map((index) => nowCard(report, index));
    const rest = more(shown, current.length, () => draw(shown * MORE_FACTOR));
    fill(body, make("div.cards", cards, recentAlarms(report)), rest);
  }
  draw(FIRST_CARDS);
  return { element: section("now", `Now: ${summary.join(", ")}`, body) };
}
