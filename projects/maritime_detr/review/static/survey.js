// The page's copy of the survey, and every request to its server.

const PATIENCE_MS = 8000;

export const survey = {
  contacts: new Map(),
  /** The likeliest people first. A verdict does not move a contact. */
  ordered: [],
  chosen: new Set(JSON.parse(sessionStorage.chosen ?? "[]")),
  /** Notes that are typed and not yet saved. */
  drafts: new Map(),
  current: null,
  since: "",
};

/** Fetches from the server, and throws its reason for any refusal. */
export async function ask(path, body, patience = PATIENCE_MS) {
  const sending = { method: "POST", headers: { "Content-Type": "application/json" } };
  const options = body === undefined ? {} : { ...sending, body: JSON.stringify(body) };
  const answer = await fetch(path, { ...options, signal: AbortSignal.timeout(patience) }).catch(() => {
    throw new Error("the survey's computer does not answer");
  });
  if (!answer.ok) throw new Error(await answer.text());
  return answer;
}

function byOrder(first, second) {
  const [a, b] = [first.order, second.order];
  return a[0] - b[0] || a[1] - b[1] || a[2] - b[2] || first.id - second.id;
}

/** Takes in the server's changes, and returns the contacts that are new. */
export function update(changes) {
  const { contacts } = survey;
  const added = changes.contacts.filter(({ id }) => !contacts.has(id));
  if (changes.whole) contacts.clear();
  for (const id of changes.gone) contacts.delete(id);
  for (const contact of changes.contacts) contacts.set(contact.id, contact);
  survey.ordered = [...contacts.values()].sort(byOrder);
  return added;
}

export function setVerdicts(verdicts) {
  for (const [id, verdict] of Object.entries(verdicts)) {
    Object.assign(survey.contacts.get(Number(id)) ?? {}, { verdict });
  }
}

export const current = () => survey.contacts.get(survey.current);

const details = new Map();

/** Returns a contact's card and sightings. They are fetched once for each change of it. */
export function detail({ id, turn, verdict }) {
  const key = `${survey.since.split(".")[0]} ${id} ${turn} ${verdict}`;
  if (!details.has(key)) {
    details.set(key, ask(`/contacts/${id}`).then((answer) => answer.json()));
    details.get(key).catch(() => details.delete(key));
    if (details.size > 200) details.delete(details.keys().next().value);
  }
  return details.get(key);
}
