// Builds elements. A string only ever becomes a text node, so users' text cannot become markup.

/** `tag` may carry classes, as in "p.quiet". A plain object among `parts` sets properties. */
function make(tag, ...parts) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const part of parts.flat(Infinity)) {
    if (part?.constructor === Object) Object.assign(element, part);
    else if (part || part === 0) element.append(part);
  }
  return element;
}

function fill(element, ...parts) {
  element.replaceChildren(...make("div", parts).childNodes);
}

function button(text, onclick) {
  return make("button", { type: "button", onclick }, text);
}

function section(id, heading, ...parts) {
  return make("section", { id }, make("h2", heading), parts);
}

function whole(number) {
  return number.toLocaleString("en");
}

function counted(number, noun) {
  return `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
}

function percent(share) {
  return share > 0 && share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`;
}

/** Says that a list is cut short, and offers the rest. Nothing if it is whole. */
function more(shown, total, onclick) {
  const offer = [`Showing ${whole(shown)} of ${whole(total)}. `, button("Show more", onclick)];
  return shown < total && make("p.quiet", offer);
}

const MORE_FACTOR = 5; // so that a few clicks reach the end of any list
