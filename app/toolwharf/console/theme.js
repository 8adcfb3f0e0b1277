// Light or dark: the system's choice, until the person makes their own.
import { html, useState } from "./html.js";
import { IconButton } from "./parts/controls.js";
import { thisDevice } from "./storage.js";

const ICONS = { system: "sun-moon", light: "sun", dark: "moon" };
const NEXT = { system: "light", light: "dark", dark: "system" };
const root = document.documentElement.dataset;

root.theme = thisDevice.get("theme") in NEXT ? thisDevice.get("theme") : "system";

export function ThemeButton() {
  const [theme, setTheme] = useState(root.theme);
  function change() {
    root.theme = NEXT[theme];
    thisDevice.set("theme", root.theme);
    setTheme(root.theme);
  }
  return html`<${IconButton} icon=${ICONS[theme]} label="Theme: ${theme}" onClick=${change} />`;
}
