import { api, path, session } from "../api.js";
import { html, useState } from "../html.js";
import { ApprovalCard, Decide } from "../parts/approval.js";
import { Outcome } from "../parts/call.js";
import { Button, Tabs, Time } from "../parts/controls.js";
import { Empty, List, Page, Problem } from "../parts/page.js";
import { link } from "../route.js";
import { activity, useAction, useList } from "../state.js";
import { useKeyNames } from "./keys.js";

export function Approvals() {
  const [status, setStatus] = useState("pending");
  const list = useList("approvals", { status });
  const keyName = useKeyNames();
  // The list never moves by itself: a new card must not slide under a click meant for another.
  const newest = useList("approvals", { status, limit: 1 }, [activity.use()]).data?.[0];
  const isBehind = newest && !list.loading && list.data && !(newest.id <= list.data[0]?.id);
  const empty = html`
    <${Empty} icon="hand" title=${status ? "Nothing is waiting" : "Nothing has asked for approval"}
      text="When an agent wants to change something, the exact call is held here until someone decides." />`;
  return html`
    <${Page} title="Approvals" about="Calls that wait for a person. Approving runs the call once, exactly as shown.">
      <div class="toolbar">
        <${Tabs} label="Show" value=${status} onValue=${setStatus} options=${[["pending", "Waiting"], ["", "All"]]} />
        ${isBehind && html`<${Button} icon="refresh-cw" onClick=${list.reload}>Show new ones<//>`}
      </div>
      <${List} kind="stack" from=${list} empty=${empty}>
        ${(approval) => html`<li key=${approval.id}><${Entry} listed=${approval} keyName=${keyName} /></li>`}
      <//>
    <//>`;
}

function Entry({ listed, keyName }) {
  const [latest, setLatest] = useState(null);
  const approval = latest ?? listed;
  const decide = useAction(async (decision) => {
    const route = path`approvals/${listed.id}`;
    try {
      setLatest(await api.post(route, { decision }));
    } catch (error) {
      if (error.status === 409) setLatest(await api.get(route));
      throw error;
    } finally {
      activity.changed();
    }
  });
  const { conversation_id: conversation, decided_by: decider, status } = approval;
  const place = conversation ? link("chat", conversation) : link("runs", approval.run_id);
  const about = html`
    Asked by ${keyName(approval.key_id)} in <a href=${place}>a ${conversation ? "conversation" : "run"}</a>${", "}
    <${Time} at=${approval.created_at} />.
    ${decider && ` Decided by ${keyName(decider)}.`}
    ${status === "pending" && !session.me.may_approve && " An admin has to approve it."}`;
  const actions = status === "pending" && html`<${Decide} onDecide=${decide.run} disabled=${decide.busy} />`;
  return html`
    <${ApprovalCard} approval=${approval} about=${about} actions=${actions}>
      ${approval.outcome && html`<${Outcome} of=${approval.outcome} />`}
      <${Problem} error=${decide.error} />
    <//>`;
}
