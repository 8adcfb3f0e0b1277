// Add or edit a source in two steps: read it, then ask for what it needs. Only the second stores.
import { api, path } from "../api.js";
import { readText } from "../files.js";
import { count, joined, nameFrom, number } from "../format.js";
import { html, useLayoutEffect, useRef, useState } from "../html.js";
import { Field, FileButton, Form, Tabs } from "../parts/controls.js";
import { Dialog, Submit, toast } from "../parts/dialogs.js";
import { Fold, Notice, Skipped } from "../parts/page.js";
import { useAction } from "../state.js";
import { credentialsFrom, Credentials, headersFrom, HeadersField } from "./source-secrets.js";
import { serversIn } from "./source-file.js";

export const TYPES = { openapi: "OpenAPI", mcp: "MCP" };
export const APPROVALS = {
  writes: "Ask before calls that change something",
  always: "Ask before every call",
  never: "Never ask",
};

const REDACTED = "[redacted]";
// The form asks for these afresh. Every other setting of an edited source is sent back as it was.
const ASKED = ["url", "document", "base_url", "credentials", "headers", "document_headers"];

export function SourceForm({ existing, taken = [], onSaved, onClose }) {
  const [read, setRead] = useState(null);
  return html`
    <${Dialog} title=${existing ? `Edit ${existing.name}` : "Add a source"} onClose=${onClose}>
      <div hidden=${Boolean(read)}><${Locate} existing=${existing} onRead=${setRead} onClose=${onClose} /></div>
      ${read && html`
        <${Complete} ...${read} existing=${existing} taken=${taken} onSaved=${onSaved} onBack=${() => setRead(null)} />`}
    <//>`;
}

function Locate({ existing, onRead, onClose }) {
  const config = existing?.config ?? {};
  const [type, setType] = useState(existing?.type ?? "openapi");
  const [url, setUrl] = useState(config.url ?? "");
  const [baseUrl, setBaseUrl] = useState(config.base_url ?? "");
  const [headers, setHeaders] = useState("");
  const [file, setFile] = useState(null);
  const [servers, setServers] = useState([]);
  const isMcp = type === "mcp";
  const document = !isMcp && file;

  function takeServer(server) {
    setUrl(server.url);
    setHeaders(server.headers);
  }
  const pick = useAction(async (picked) => {
    const text = await readText(picked);
    if (!text.trim()) throw new Error(`${picked.name} is empty. Choose another file.`);
    if (!isMcp) return setFile({ name: picked.name, text });
    const found = serversIn(text, picked.name);
    setServers(found);
    return takeServer(found[0]);
  });
  const check = useAction(async (fields) => {
    const kept = Object.entries(config).filter(([key, value]) => !ASKED.includes(key) && value !== REDACTED);
    const declaration = {
      ...Object.fromEntries(kept),
      type,
      ...(document ? { document: file.text } : { url: withScheme(url) }),
      ...(!isMcp && baseUrl.trim() && { base_url: withScheme(baseUrl) }),
      ...(fields.ca_certificate && { ca_certificate: fields.ca_certificate }),
      [isMcp ? "headers" : "document_headers"]: headersFrom(headers),
    };
    onRead({ declaration, found: await api.post("sources/check", declaration) });
  });

  const base = html`
    <${Field} label="Base URL" note="optional" value=${baseUrl} onValue=${setBaseUrl}
      hint="Where calls go, if the document names no server or the wrong one." />`;
  const fetching = html`
    <${HeadersField} label=${isMcp ? "Headers" : "Headers for fetching the document"}
      names=${config.document_headers} value=${headers} onValue=${setHeaders} />`;
  return html`
    <${Form} action=${check}>
      ${existing
        ? html`<${Notice} tone="plain">Secrets are never read back. Enter again any that it had: credentials, headers, an uploaded document, or a key in its address.<//>`
        : html`<${Tabs} label="Kind" value=${type} onValue=${setType} options=${Object.entries(TYPES)} />`}
      ${isMcp && servers.length > 1 && html`
        <${Field} label="Server in the file" options=${servers.map(({ name }, index) => [index, name])}
          onValue=${(index) => takeServer(servers[index])} />`}
      <${Field} label=${document ? "File" : "Address"} required autofocus inputmode="url"
        value=${document ? file.name : url} readonly=${Boolean(document)} onValue=${setUrl}
        placeholder=${isMcp ? "http://localhost:3001/mcp" : "http://localhost:8081/openapi.json"}
        hint=${isMcp ? "A running server. One that toolwharf should start belongs in the config file." : "A document, a docs page, or just the service: the usual paths are tried."} />
      <div class="actions">
        <${FileButton} onFile=${pick.run} busy=${pick.busy}>${isMcp ? "Read an mcp.json" : "Choose a file"}<//>
        ${document && html`<button type="button" class="button quiet" onClick=${() => setFile(null)}>Use an address</button>`}
      </div>
      ${isMcp && fetching}
      ${!isMcp && (document || existing) && base}
      ${!isMcp && !document && (existing ? fetching : html`
        <${Fold} summary="More options">${() => html`<div class="stack">${base}${fetching}</div>`}<//>`)}
      ${config.ca_certificate === REDACTED && html`<${Field} label="CA certificate" name="ca_certificate" rows="3" required />`}
      <${Submit} action=${{ ...check, error: pick.error ?? check.error }} onCancel=${onClose}>Continue<//>
    <//>`;
}

function Complete({ declaration, found, existing, taken, onSaved, onBack }) {
  const schemes = found.details.security_schemes ?? [];
  const isOpenApi = declaration.type === "openapi";
  const [headers, setHeaders] = useState("");
  const summary = useRef();
  useLayoutEffect(() => summary.current.parentNode.elements.name.focus(), []);
  const save = useAction(async (fields) => {
    const name = fields.name.trim();
    // PUT replaces, so the name is checked against the service as it is now.
    if (!existing && (await api.all("sources")).some((source) => source.name === name)) {
      throw new Error(`There is already a source called ${name}. Pick another name, or edit that one.`);
    }
    const secrets = isOpenApi && { credentials: credentialsFrom(schemes, fields), headers: headersFrom(headers) };
    const source = await api.put(path`sources/${name}`, { ...declaration, ...secrets, approval: fields.approval });
    toast(`${name} is ready, with ${count(source.tool_count, "tool")}`);
    onSaved(source);
  });
  const sent = html`
    <${HeadersField} label="Headers for every call" names=${existing?.config.headers} value=${headers} onValue=${setHeaders} />`;
  const [approval, setApproval] = useState(declaration.approval ?? "writes");
  return html`
    <${Form} action=${save}>
      <div class="found" ref=${summary}>
        <strong>${found.title || "Untitled"}</strong>
        <p>${joined(count(found.tool_count, "tool"), `${number(found.write_count)} of them can change something`)}</p>
        ${found.details.servers?.map((server) => html`<p>Calls go to <code>${server}</code></p>`)}
      </div>
      ${found.skipped.length > 0 && html`
        <${Fold} summary="${count(found.skipped.length, "operation")} cannot be used">
          ${() => html`<${Skipped} items=${found.skipped} />`}
        <//>`}
      <${Field} label="Name" name="name" required maxlength="32" readonly=${Boolean(existing)}
        defaultValue=${existing?.name ?? freeName(found.title, taken)} hint="Each tool’s name starts with it." />
      <${Credentials} schemes=${schemes} stored=${existing?.config.credentials} />
      <${Field} label="Approval" name="approval" value=${approval} onValue=${setApproval} options=${Object.entries(APPROVALS)} />
      ${isOpenApi && (existing?.config.headers ? sent : html`<${Fold} summary="Send headers of your own">${() => sent}<//>`)}
      <${Submit} action=${save} cancel="Back" onCancel=${onBack}>${existing ? "Save" : "Add source"}<//>
    <//>`;
}

/** People leave the scheme off. Only a name that is plainly local is taken for plain HTTP. */
function withScheme(typed) {
  const url = typed.trim();
  if (url.includes("://")) return url;
  const isLocal = /^([\w-]+|127(\.\d+){3}|\[::1\])(:\d+)?(\/|$)/.test(url);
  return `${isLocal ? "http" : "https"}://${url}`;
}

function freeName(title, taken) {
  const telling = title.split(":")[0].replace(/\b(the|api|rest|swagger|openapi|v?\d[\d.]*)\b/gi, "");
  const stem = nameFrom(telling).split("_").slice(0, 2).join("_").slice(0, 28) || "api";
  const names = new Set(["local", "skills", ...taken.map(({ name }) => name)]);
  let name = stem;
  for (let suffix = 2; names.has(name); suffix += 1) name = `${stem}${suffix}`;
  return name;
}
