// Sends the operator's steps in turn. Each shows as done only once the server has it on the disk.

import { $, fail, tell } from "./dom.js";
import { ask, setVerdicts, survey } from "./survey.js";

const undoable = JSON.parse(sessionStorage.undoable ?? "[]");
let earlier = Promise.resolve();

/** The verdicts that each of this page's steps has set. */
export const verdictsSaved = [];

const inTurn = (action) => (earlier = earlier.then(action));

async function send(step, done) {
  try {
    const saved = await (await ask("/steps", { ...step, survey: sessionStorage.survey })).json();
    verdictsSaved.push(saved.verdicts);
    setVerdicts(saved.verdicts);
    if (step.do === "undo") undoable.pop();
    else undoable.push({ step: saved.step, what: done(saved.id) });
    sessionStorage.undoable = JSON.stringify(undoable.slice(-200));
    $("#said").textContent = `${step.do === "undo" ? "Undone" : "Saved"}: ${done(saved.id)}`;
    tell("#failed", "");
    return saved;
  } catch (error) {
    $("#said").textContent = "";
    fail(new Error(`NOT saved: ${error.message}`));
    return null;
  }
}

/** Returns the server's answer, or null if the step failed. `done` puts it in words, given its id. */
export const save = (step, done) => inTurn(() => send(step, done));

export const undo = () =>
  inTurn(() => {
    const last = undoable.at(-1);
    if (last) return send({ do: "undo", step: last.step }, () => last.what);
    $("#said").textContent = "There is nothing to undo.";
  });

/** Saves what was typed. A note that cannot be saved stays, and is tried again the next time. */
export const saveNotes = () =>
  inTurn(async () => {
    for (const [id, typed] of [...survey.drafts]) {
      const note = typed.trim();
      if (!(await send({ do: "note", id, note }, () => `the note on #${id}`))) return;
      Object.assign(survey.contacts.get(id) ?? {}, { note });
      if (survey.drafts.get(id) === typed) survey.drafts.delete(id);
    }
  });
