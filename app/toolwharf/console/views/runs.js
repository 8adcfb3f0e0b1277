import { api, path } from "../api.js";
import { count, duration, joined, number } from "../format.js";
import { html } from "../html.js";
import { CallDetail, fromRecord, stateOf } from "../parts/call.js";
import { Badge, Button, Time } from "../parts/controls.js";
import { Dialog } from "../parts/dialogs.js";
import { Empty, Facts, Fold, List, Loaded, Page, Problem, Row, Section, Some } from "../parts/page.js";
import { go, link } from "../route.js";
import { useList, useLoad, usePoll } from "../state.js";
import { useKeyNames } from "./keys.js";

const KINDS = { turn: "Chat turn", call: "Direct call", approval: "Approved call" };
const STATUSES = { ok: "Done", waiting: "Asked for approval", limited: "Hit a limit" };

const Status = ({ run }) => html`<${Badge} status=${run.status}>${STATUSES[run.status]}<//>`;

export function Runs({ item }) {
  const runs = useList("runs");
  const keyName = useKeyNames();
  const refresh = html`<${Button} icon="refresh-cw" busy=${runs.loading} onClick=${runs.reload}>Refresh<//>`;
  const empty = html`
    <${Empty} icon="activity" title="Nothing has run yet" text="Each chat turn and each call leaves a timeline here.">
      <${Button} href=${link("chat")}>Ask a question<//>
    <//>`;
  return html`
    <${Page} title="Runs" about="What agents and keys did, and where the time went." actions=${refresh}>
      <${List} from=${runs} empty=${empty}>
        ${(run) => {
          const tokens = run.prompt_tokens + run.completion_tokens;
          return html`
            <${Row} key=${run.id} href=${link("runs", run.id)} title=${html`<code>${run.name}</code>`}
              badges=${run.status !== "ok" && html`<${Status} run=${run} />`}
              text=${html`${KINDS[run.kind]} by ${keyName(run.key_id)}, <${Time} at=${run.started_at} />`}>
              <span class="note figure wide-only">${tokens > 0 && count(tokens, "token")}</span>
              <span class="note figure">${duration(run.seconds)}</span>
            <//>`;
        }}
      <//>
      ${item && html`<${RunSheet} key=${item} id=${item} keyName=${keyName} />`}
    <//>`;
}

function RunSheet({ id, keyName }) {
  const loaded = useLoad(() => api.get(path`runs/${id}`));
  usePoll(loaded.reload, 2, loaded.data?.status === "unfinished");
  return html`
    <${Dialog} kind="sheet" title=${KINDS[loaded.data?.kind] ?? "Run"} onClose=${() => go(link("runs"))}>
      <${Loaded} from=${loaded}>
        ${(run) => html`
          <${Timeline} run=${run} />
          <${Problem} error=${run.error} />
          <${Facts} of=${{
            Status: html`<${Status} run=${run} />`,
            [run.kind === "turn" ? "Agent" : "Tool"]: html`<code>${run.name}</code>`,
            Key: keyName(run.key_id),
            Started: new Date(run.started_at * 1000).toLocaleString(),
            Tokens: run.prompt_tokens && `${number(run.prompt_tokens)} read, ${number(run.completion_tokens)} written`,
            Conversation: run.conversation_id && html`<a href=${link("chat", run.conversation_id)}>Open it</a>`,
            Id: html`<code>${run.id}</code>`,
          }} />`}
      <//>
    <//>`;
}

function Timeline({ run }) {
  const spans = [...run.steps, ...run.calls.map(fromRecord)].sort((a, b) => a.started_at - b.started_at);
  const whole = spans.reduce((most, span) => Math.max(most, endOf(span) - run.started_at), run.seconds ?? 0);
  const share = (seconds) => `${(100 * seconds) / (whole || 1)}%`;
  const totals = [
    ["In all", duration(whole), ""],
    ["Model", duration(timeCovered(run.steps)), "model"],
    ["Tools", duration(timeCovered(run.calls)), "ok"],
    ["Tokens", number(run.prompt_tokens + run.completion_tokens), ""],
  ];
  function line(span) {
    const place = { left: share(span.started_at - run.started_at), width: share(span.seconds ?? 0) };
    const summary = html`
      <span class="clip ${span.parent_id ? "inner" : ""}" title=${span.tool}>
        ${span.tool ? html`<code>${span.tool}</code>` : "Model"}
      </span>
      <span class="track"><span class="bar ${span.tool ? stateOf(span) : "model"}" style=${place} /></span>
      <span class="note figure">${duration(span.seconds)}</span>`;
    const tokens = () => joined(`Profile ${span.profile}`, `${count(span.prompt_tokens, "token")} read`, `${number(span.completion_tokens)} written`);
    return html`
      <${Fold} kind="span" summary=${summary}>
        ${() => (span.tool ? html`<${CallDetail} call=${span} />` : html`<p class="muted">${tokens()}</p>`)}
      <//>`;
  }
  return html`
    <dl class="totals">
      ${totals.map(([name, value, tone]) => html`
        <div><dt>${tone && html`<span class="bar ${tone}" />`}${name}</dt><dd>${value}</dd></div>`)}
    </dl>
    ${spans.length > 0 && html`<${Section} title="Timeline"><div><${Some} of=${spans}>${line}<//></div><//>`}`;
}

const endOf = (span) => span.started_at + (span.seconds ?? 0);

/** Spans that overlap, as parallel and nested calls do, count once. */
function timeCovered(spans) {
  let [total, reached] = [0, 0];
  for (const span of spans.toSorted((a, b) => a.started_at - b.started_at)) {
    total += Math.max(0, endOf(span) - Math.max(span.started_at, reached));
    reached = Math.max(reached, endOf(span));
  }
  return total;
}
