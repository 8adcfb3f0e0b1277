// A call that waits for a person, shown exactly as it would be sent.
import { session } from "../api.js";
import { html } from "../html.js";
import { Arguments } from "./call.js";
import { Badge, Button, Icon } from "./controls.js";
import { Notice } from "./page.js";

export function ApprovalCard({ approval, about, actions, children }) {
  const { tool, tools = [], status } = approval;
  const others = tools.filter((name) => name !== tool);
  return html`
    <section class="approval ${status}" aria-label="Approval of ${tool}">
      <header>
        <${Icon} name="hand" /><code class="name">${tool}</code>
        <${Badge} status=${status}>${status === "pending" ? "Needs approval" : null}<//>
      </header>
      <${Arguments} of=${approval.arguments} />
      ${others.length > 0 && status === "pending" && html`
        <${Notice}>This script may call ${others.join(", ")} any number of times.<//>`}
      ${children}
      ${(about || actions) && html`
        <footer><p class="muted">${about}</p><div class="actions">${actions}</div></footer>`}
    </section>`;
}

export const Decide = ({ onDecide, disabled }) => html`
  <${Button} disabled=${disabled} onClick=${() => onDecide("deny")}>Deny<//>
  ${session.me.may_approve && html`
    <${Button} kind="primary" icon="check" disabled=${disabled} onClick=${() => onDecide("approve")}>
      Approve
    <//>`}`;
