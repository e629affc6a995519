// Calls the service. The token, if one is needed, is kept for this tab only.

const PATIENCE_MS = 20000; // an answer that never comes must not leave the page looking current

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function request(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const answer = await fetch(path, { headers, ...options });
  if (answer.ok) return answer;
  const { error, troubles } = await answer.json().catch(() => ({}));
  throw new Refusal(answer.status, error ?? troubles?.join(" ") ?? answer.statusText);
}

async function get(path, query = {}) {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  return (await request(`${path}?${new URLSearchParams(query)}`, { signal })).json();
}

function send(path, fields, method = "POST") {
  const operator = localStorage.getItem("operator") ?? "";
  return request(path, { method, body: JSON.stringify({ operator, ...fields }) });
}

async function downloadLog(hours) {
  const log = await (await request(`api/log.csv${hours ? `?hours=${hours}` : ""}`)).blob();
  const href = URL.createObjectURL(log);
  make("a", { href, download: "alarm-log.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), PATIENCE_MS);
}
