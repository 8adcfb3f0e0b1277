// A JSON Schema as a tree of members. Branches open on demand, since schemas can be cyclic.
import { html } from "../html.js";
import { isObject } from "../json.js";
import { Fold, Some } from "./page.js";

const MAX_HOPS = 8;
const MAX_LISTED_VALUES = 12;

/** Follow references, and read "this or null" as "this". */
export function resolve(schema, root, hops = 0) {
  if (!isObject(schema) || hops > MAX_HOPS) return {};
  const { $ref, anyOf, oneOf, ...own } = schema;
  if (typeof $ref === "string") {
    const steps = $ref.split("/").slice(1);
    const target = steps.reduce((node, step) => node?.[step], root);
    return { ...resolve(target, root, hops + 1), ...own };
  }
  const forms = (anyOf ?? oneOf)?.filter((form) => form?.type !== "null");
  if (forms?.length === 1) return { ...resolve(forms[0], root, hops + 1), ...own };
  const types = [own.type ?? []].flat().filter((type) => type !== "null");
  return { ...own, forms, type: types.length === 1 ? types[0] : own.type };
}

export function typeName(schema, root, depth = 0) {
  const inner = (each) => (depth < 2 ? typeName(resolve(each, root), root, depth + 1) : "any");
  if (schema.forms) return [...new Set(schema.forms.map(inner))].join(" or ");
  if (schema.type === "array" && schema.items) return `list of ${inner(schema.items)}`;
  const name = [schema.type ?? (schema.properties ? "object" : "any")].flat().join(" or ");
  return schema.format ? `${name} (${schema.format})` : name;
}

export function membersOf(schema, root) {
  return Object.entries(schema.properties ?? {}).map(([name, member]) => ({
    name,
    schema: resolve(member, root),
    isRequired: Array.isArray(schema.required) && schema.required.includes(name),
  }));
}

function branchesOf(schema, root) {
  const inside = schema.items ? resolve(schema.items, root) : schema;
  const forms = (inside.forms ?? []).map((form) => resolve(form, root));
  if (inside.properties || !forms.some((form) => form.properties)) return membersOf(inside, root);
  return forms.map((form, index) => ({ name: form.title ?? `form ${index + 1}`, schema: form }));
}

export function Schema({ schema, root = schema }) {
  const resolved = resolve(schema, root);
  const branches = branchesOf(resolved, root);
  const shape = resolved.properties ? "No members." : typeName(resolved, root);
  return html`
    ${(!branches.length || resolved.items) && html`<p class="note">${shape}</p>`}
    <${Members} members=${branches} root=${root} />`;
}

export const Members = ({ members, root }) => members.length > 0 && html`
  <div class="members">
    <${Some} of=${members}>${(member) => html`<${Member} ...${member} root=${root} />`}<//>
  </div>`;

function Member({ name, schema, isRequired, root }) {
  const branches = branchesOf(schema, root);
  const values = schema.enum ?? ("const" in schema ? [schema.const] : []);
  const listed = values.slice(0, MAX_LISTED_VALUES).map((value) => JSON.stringify(value));
  if (values.length > listed.length) listed.push(`and ${values.length - listed.length} more`);
  return html`
    <div class="member">
      <div>
        <code class="name">${name}</code>
        <span class="note">${typeName(schema, root)}</span>
        ${isRequired && html`<span class="note required">required</span>`}
        ${schema.default != null && html`<span class="note">default ${JSON.stringify(schema.default)}</span>`}
      </div>
      ${schema.description && html`<p>${schema.description}</p>`}
      ${listed.length > 0 && html`<p><code>${listed.join(", ")}</code></p>`}
      ${branches.length > 0 && html`
        <${Fold} summary="Members">${() => html`<${Members} members=${branches} root=${root} />`}<//>`}
    </div>`;
}
