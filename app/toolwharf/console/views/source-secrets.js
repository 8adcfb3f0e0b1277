// The fields for a source's credentials and headers, and what they become in a declaration.
import { firstLine } from "../format.js";
import { html } from "../html.js";
import { Field } from "../parts/controls.js";

const LABELS = {
  token: "Key or token",
  username: "User name",
  password: "Password",
  client_id: "Client id",
  client_secret: "Client secret",
};
const PLAIN = ["username", "client_id"];

export function Credentials({ schemes, stored = {} }) {
  const usable = schemes.filter(({ fields }) => fields.length);
  return html`
    ${schemes.map(({ name, type, description, fields }, index) => fields.length > 0 && html`
      <fieldset class="scheme">
        <legend><code>${name}</code><span class="note">${name in stored ? "set now: enter it again to keep it" : type}</span></legend>
        ${description && html`<p class="hint">${firstLine(description)}</p>`}
        <div>
          ${fields.map((field) => html`
            <${Field} label=${LABELS[field] ?? field} name="${index}.${field}"
              ...${PLAIN.includes(field) ? {} : { type: "password", autocomplete: "new-password" }} />`)}
        </div>
      </fieldset>`)}
    ${usable.length > 0 && html`
      <p class="hint">Fill in what you have. Credentials are stored encrypted, and no model sees them.</p>`}`;
}

export function credentialsFrom(schemes, values) {
  const given = schemes.flatMap(({ name, fields }, index) => {
    const entries = fields.map((field) => [field, values[`${index}.${field}`]]);
    if (!entries.some(([, value]) => value)) return [];
    return [[name, fields[0] === "token" ? entries[0][1].trim() : Object.fromEntries(entries)]];
  });
  return Object.fromEntries(given);
}

/** `names` are the headers that an edited source has now. */
export function HeadersField({ names = {}, ...rest }) {
  const stored = Object.keys(names).join(", ");
  const hint = stored ? `Set now: ${stored}. Enter them again to keep them.` : "One on each line.";
  return html`
    <${Field} note="optional" rows="2" placeholder="Authorization: Bearer …" hint=${hint} ...${rest} />`;
}

export function headersFrom(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  const pairs = lines.map((line, index) => {
    const [, name, value] = /^\s*([^\s:]+)\s*:(.*)$/.exec(line) ?? [];
    if (!name) throw new Error(`Header ${index + 1} has no name. Write it as Name: value.`);
    return [name, value.trim()];
  });
  return Object.fromEntries(pairs);
}
