// Highlighted code, and the one door through which markup enters the page.
import { html, useLayoutEffect, useRef, useState } from "../html.js";
import { number } from "../format.js";
import hljs from "../vendor/highlight.js";
import * as languages from "../vendor/languages/index.js";
import purify from "../vendor/purify.js";
import { Button, Copy } from "./controls.js";

const MAX_HIGHLIGHTED_CHARS = 30_000;
const FIRST_SHOWN_CHARS = 100_000;
const SAFE = {
  ALLOWED_TAGS: `a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre span strong table
    tbody td th thead tr ul`.split(/\s+/),
  ALLOWED_ATTR: ["align", "class", "href", "start"],
  ADD_URI_SAFE_ATTR: ["align", "start"],
  ALLOWED_URI_REGEXP: /^(https?:\/\/|mailto:)/i,
  RETURN_DOM_FRAGMENT: true,
};

for (const [name, grammar] of Object.entries(languages)) hljs.registerLanguage(name, grammar);

purify.addHook("afterSanitizeAttributes", (node) => {
  if (!node.href) return;
  Object.assign(node, { target: "_blank", rel: "noopener noreferrer", title: node.href });
});

export function Sanitised({ tag = "div", markup }) {
  const ref = useRef();
  useLayoutEffect(() => ref.current.replaceChildren(purify.sanitize(markup, SAFE)), [markup]);
  return html`<${tag} ref=${ref} />`;
}

export const escaped = (text) => text.replace(/[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`);

export function highlighted(text, language) {
  const isWorthIt = hljs.getLanguage(language) && text.length <= MAX_HIGHLIGHTED_CHARS;
  return isWorthIt ? hljs.highlight(text, { language }).value : escaped(text);
}

/** Spell out characters that are invisible, or that reorder the text around them. */
export const revealed = (text) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (char) => {
    const hex = char.codePointAt(0).toString(16);
    return hex.length > 4 ? `\\u{${hex}}` : `\\u${hex.padStart(4, "0")}`;
  });

export function Code({ text, language = "" }) {
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole ? text : text.slice(0, FIRST_SHOWN_CHARS);
  return html`
    <div class="code">
      <pre><${Sanitised} tag="code" markup=${highlighted(shown, language)} /></pre>
      <${Copy} text=${text} />
      ${shown !== text && html`
        <${Button} kind="quiet more" onClick=${() => setWhole(true)}>
          Show all ${number(text.length)} characters
        <//>`}
    </div>`;
}
