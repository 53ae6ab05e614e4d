// Small helpers for the document. Text is only ever set as text.

export const $ = (selector) => document.querySelector(selector);

/** Makes an element with attributes, and with children that are elements or plain text. */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

/** Shows a line in an element, or hides the element if there is none. */
export function tell(selector, text) {
  if ($(selector).textContent !== text) $(selector).textContent = text;
  $(selector).hidden = !text;
}

export const fail = (error) => tell("#failed", `${error.message}.`.replace(/^./, (first) => first.toUpperCase()));

export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** Copies text. The clipboard's newer interface is not offered to a phone on plain HTTP. */
export function copy(text) {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return copied;
}
