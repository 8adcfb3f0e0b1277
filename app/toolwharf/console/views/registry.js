// Toolsets that other instances share.
import { api, path } from "../api.js";
import { count, joined } from "../format.js";
import { html, useState } from "../html.js";
import { Code } from "../parts/code.js";
import { Badge, Button, Field, Form, Search, Select } from "../parts/controls.js";
import { Dialog, Submit, toast } from "../parts/dialogs.js";
import { Empty, List, Loaded, Problem, Row } from "../parts/page.js";
import { useAction, useList, useLoad, useSettled } from "../state.js";

const EXAMPLE = "registries:\n  team:\n    url: https://toolwharf.example.com\n    key: ${TEAM_KEY}";

export function Registry({ onInstalled }) {
  return html`
    <${Loaded} from=${useLoad(() => api.all("registries"))}>
      ${(registries) => registries.length ? html`<${Browse} registries=${registries} onInstalled=${onInstalled} />` : html`
        <${Empty} icon="package" title="No registry is set"
          text="A registry is another toolwharf that shares toolsets. Name one in the config file, then restart.">
          <${Code} language="yaml" text=${EXAMPLE} />
        <//>`}
    <//>`;
}

function Browse({ registries, onInstalled }) {
  const [registry, setRegistry] = useState(registries[0].name);
  const [typed, setTyped] = useState("");
  const route = path`registries/${registry}/toolsets`;
  const offers = useList(route, { query: useSettled(typed.trim()) });
  function installed({ name, version }) {
    toast(`${name} is installed, at version ${version}`);
    offers.reload();
    onInstalled();
  }
  const empty = html`
    <${Empty} icon="search" title="Nothing on offer" text="Try other words, or ask the registry’s admin to share a toolset." />`;
  return html`
    <div class="toolbar">
      <${Search} label="Search the registry" value=${typed} onValue=${setTyped} />
      <${Select} aria-label="Registry" value=${registry} options=${registries.map(({ name }) => [name, name])}
        onChange=${({ target }) => setRegistry(target.value)} />
    </div>
    <${List} from=${offers} empty=${empty}>
      ${(offer) => html`<${Offer} key=${offer.name} offer=${offer} route=${route} onInstalled=${installed} />`}
    <//>`;
}

function Offer({ offer, route, onInstalled }) {
  const [isAsking, setAsking] = useState(false);
  const close = () => setAsking(false);
  const update = useAction(() => api.post(path`toolsets/${offer.installed_as}/update`).then(onInstalled));
  const install = useAction(({ name }) =>
    api.post(route + path`/${offer.name}/install`, { name: name.trim() }).then(onInstalled).then(close),
  );
  return html`
    <${Row} title=${offer.name} text=${offer.description}>
      <span class="note wide-only">${joined(count(offer.tools.length, "tool"), `v${offer.version}`)}</span>
      ${!offer.installed_as && html`<${Button} icon="download" onClick=${() => setAsking(true)}>Install<//>`}
      ${offer.update_available
        ? html`<${Button} icon="refresh-cw" busy=${update.busy} onClick=${update.run}>Update<//>`
        : offer.installed_as && html`<${Badge} status="ok">Installed<//>`}
      ${isAsking && html`
        <${Dialog} title="Install ${offer.name}" onClose=${close}>
          <p class="muted">Its code is copied here and runs in the sandbox. It never updates by itself.</p>
          <div class="section">
            ${offer.tools.map(({ name, description }) => html`<div class="pair"><code>${name}</code><p>${description}</p></div>`)}
          </div>
          <${Form} action=${install}>
            <${Field} label="Name here" name="name" required autofocus defaultValue=${offer.name} />
            <${Submit} action=${install} onCancel=${close}>Install<//>
          <//>
        <//>`}
    <//>
    ${update.error && html`<li><${Problem} error=${update.error} /></li>`}`;
}
