import { api, isAdmin, path, session } from "../api.js";
import { joined, number } from "../format.js";
import { html, useState } from "../html.js";
import { Code } from "../parts/code.js";
import { Badge, Button, Check, Field, Form, Time } from "../parts/controls.js";
import { Destroy, Dialog, Submit } from "../parts/dialogs.js";
import { Empty, List, Page, Row, Section } from "../parts/page.js";
import { useAction, useList, useLoad } from "../state.js";
import { ROOT } from "../storage.js";

const ROLES = [
  ["user", "User: chats and calls tools"],
  ["admin", "Admin: also changes sources, toolsets and keys"],
];

/** A function from a key's id to its name. A revoked key is known only by its id. */
export function useKeyNames() {
  const load = async () => (isAdmin() ? (await api.get("keys", { limit: 1000 })).data : []);
  const keys = [session.me, ...(useLoad(load).data ?? [])];
  return (id) => keys.find((key) => key.id === id)?.name ?? id;
}

export function Keys() {
  const keys = useList("keys");
  const [isAdding, setAdding] = useState(false);
  const revoke = (id) => api.delete(path`keys/${id}`).then(keys.reload);
  const add = html`<${Button} kind="primary" icon="plus" onClick=${() => setAdding(true)}>New key<//>`;
  const empty = html`
    <${Empty} icon="key-round" title="No keys have been made"
      text="Make one for each person or program, with just the tools that it needs." />`;
  return html`
    <${Page} title="Keys" about="Who may use this instance, and with which tools." actions=${add}>
      <${List} from=${keys} empty=${empty}>
        ${(key) => html`
          <${Row} key=${key.id} title=${key.name} badges=${html`<${Badge} status=${key.role} />`} text=${rightsOf(key)}>
            <span class="note wide-only"><${Time} at=${key.created_at} /></span>
            <${Destroy} compact verb="Revoke" what=${key.name} onConfirm=${() => revoke(key.id)}>
              Whatever uses this key stops working at once. This cannot be undone.
            <//>
          <//>`}
      <//>
      ${isAdding && html`<${NewKey} onMade=${keys.reload} onClose=${() => setAdding(false)} />`}
    <//>`;
}

function rightsOf({ tools, agents, requests_per_minute: rate, may_approve: mayApprove }) {
  const scope = (patterns, noun) =>
    patterns.includes("*") ? `All ${noun}` : patterns.join(", ") || `No ${noun}`;
  return joined(
    scope(tools, "tools"),
    scope(agents, "agents"),
    rate && `${number(rate)} requests a minute`,
    !mayApprove && "May not approve",
  );
}

function NewKey({ onMade, onClose }) {
  const patterns = (text) => text.split(/[\s,]+/).filter(Boolean);
  const make = useAction(async (fields) => {
    const made = await api.post("keys", {
      name: fields.name.trim(),
      role: fields.role,
      tools: patterns(fields.tools),
      agents: patterns(fields.agents),
      requests_per_minute: fields.rate ? Number(fields.rate) : null,
      may_approve: "may_approve" in fields,
    });
    onMade();
    return made;
  });
  if (make.result) {
    return html`
      <${Dialog} key="made" title="Copy the key now" onClose=${onClose}>
        <p class="muted">It is shown only this once. Any OpenAI client can use it with this base URL.</p>
        <${Section} title="Key"><${Code} text=${make.result.key} /><//>
        <${Section} title="Base URL"><${Code} text=${new URL("v1", ROOT).href} /><//>
        <div class="actions end"><${Button} kind="primary" onClick=${onClose}>Done<//></div>
      <//>`;
  }
  return html`
    <${Dialog} title="New key" onClose=${onClose}>
      <${Form} action=${make}>
        <${Field} label="Name" name="name" required autofocus maxlength="200" placeholder="Who or what it is for" />
        <${Field} label="Role" name="role" options=${ROLES} />
        <${Field} label="Tools" name="tools" defaultValue="*" hint="Patterns, such as inventory__*, calculate. Empty gives none." />
        <${Field} label="Agents" name="agents" defaultValue="*" />
        <${Field} label="Requests a minute" note="optional" name="rate" type="number" min="1" placeholder="No limit" />
        <${Check} name="may_approve" defaultChecked>May approve its own calls<//>
        <${Submit} action=${make} onCancel=${onClose}>Make key<//>
      <//>
    <//>`;
}
