// The servers with an address in another MCP host's settings file.
import { isObject } from "../json.js";

const MAX_DEPTH = 4;
// Editors allow comments and trailing commas there. Strings are matched first, and so are kept.
const COMMENT = /("(?:\\.|[^"\\])*")|\/\/.*|\/\*[\s\S]*?\*\//g;
const TRAILING_COMMA = /("(?:\\.|[^"\\])*")|,(?=\s*[}\]])/g;

export function serversIn(text, fileName) {
  let data;
  try {
    data = JSON.parse(text.replace(COMMENT, "$1").replace(TRAILING_COMMA, "$1"));
  } catch (error) {
    throw new Error(`${fileName} is not JSON. ${error.message}.`);
  }
  const servers = find(data, fileName, 0);
  if (servers.length) return servers;
  throw new Error(
    `${fileName} names no server with an address. ` +
      "Servers that are started by a command belong in toolwharf’s config file.",
  );
}

function find(node, name, depth) {
  if (!isObject(node) || depth > MAX_DEPTH) return [];
  const url = node.url ?? node.serverUrl ?? node.httpUrl;
  if (typeof url !== "string") {
    if (node.command) return [];
    return Object.entries(node).flatMap(([key, value]) => find(value, key, depth + 1));
  }
  const headers = Object.entries(node.headers ?? {}).map(([key, value]) => `${key}: ${value}`);
  return [{ name, url, headers: headers.join("\n") }];
}
