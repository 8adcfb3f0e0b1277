// Markdown from models and documents. HTML in it is shown as text, and an image as a link.
import { html, useMemo } from "../html.js";
import { Marked } from "../vendor/marked.js";
import { Code, escaped, highlighted, Sanitised } from "./code.js";

const MAX_PARSED_CHARS = 200_000;

const languageOf = (token) => token.lang?.split(/\s/)[0] ?? "";

const marked = new Marked({
  // With no tokenizer for it, HTML is ordinary text, and is escaped like the rest.
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    image: ({ href, text }) => `<a href="${escaped(href)}">Image: ${escaped(text || href)}</a>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
    code: (token) => `<pre><code>${highlighted(token.text, languageOf(token))}</code></pre>`,
  },
});

/** Each block is drawn apart, so that a streaming reply leaves the finished ones alone. */
export function Markdown({ text }) {
  const blocks = useMemo(() => blocksOf(text), [text]);
  return html`<div class="prose">${blocks}</div>`;
}

function blocksOf(text) {
  try {
    if (text.length <= MAX_PARSED_CHARS) return marked.lexer(text).map(block);
  } catch {
    // Nested too deeply to parse.
  }
  return html`<${Code} text=${text} />`;
}

function block(token) {
  if (token.type === "code") {
    return html`<${Code} text=${token.text} language=${languageOf(token)} />`;
  }
  const markup = marked.parser([token]);
  return markup && html`<${Sanitised} markup=${markup} />`;
}
