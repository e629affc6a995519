// Every view has an address, so the browser's Back button undoes any step.

function alarmLink(alarm, ...parts) {
  return make("a", { href: `#alarm/${alarm.number}` }, parts);
}

/** To a track's trends around a span of time, with `sensor` first if there is one. */
function trendsLink({ track, from, to, sensor }, ...parts) {
  return make("a", { href: `#trends/${track}/${from}/${to}/${sensor ?? ""}` }, parts);
}

function trueFaultLink(label, ...parts) {
  return make("a", { href: `#true-fault/${label}` }, parts);
}

/** Calls the route that the address names, with its numbers. Returns whether there was one. */
function followAddress(routes) {
  const [name, ...words] = location.hash.slice(1).split("/");
  const known = Object.hasOwn(routes, name);
  if (known) routes[name](...words.filter(Boolean).map(Number));
  return known;
}
