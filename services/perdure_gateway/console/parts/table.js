import { useQuery } from "../router.js";
import { classes, html } from "../ui.js";
import { Button } from "./button.js";

/**
 * A column is `{name, cell(row), kind}`. Its `kind` is any of "number", "wide" (takes the spare
 * width), "optional" (left out on a phone) and "unnamed". A click on a row follows the link in it
 * that has the class "row-link".
 */
export function Table({ label, columns, rows, rowKey, isCurrent, empty }) {
  if (!rows.length && empty) return empty;
  const heading = ({ name, kind }) =>
    kind?.includes("unnamed") ? html`<span class="unseen">${name}</span>` : name;
  return html`
    <div class="table" role="group" aria-label=${label} tabindex="0">
      <table aria-label=${label}>
        <thead>
          <tr>${columns.map((one) => html`<th scope="col" class=${one.kind}>${heading(one)}</th>`)}</tr>
        </thead>
        <tbody>
          ${rows.map(
            (row, at) => html`
              <tr key=${rowKey ? rowKey(row) : at} class=${classes(isCurrent?.(row) && "current")}
                onClick=${followRow}>
                ${columns.map((one) => html`<td class=${one.kind}>${one.cell(row)}</td>`)}
              </tr>
            `,
          )}
        </tbody>
      </table>
    </div>
  `;
}

function followRow({ target, currentTarget }) {
  if (target.closest("a, button, input, select, summary, dialog") || String(getSelection())) return;
  currentTarget.querySelector(".row-link")?.click();
}

/** Keeps the server's cursor in the URL as `name`. `next` is the cursor that this page came with. */
export function Pager({ next, name = "cursor", children }) {
  const [query, change] = useQuery();
  const cursor = query[name];
  if (cursor == null && next == null && !children) return null;
  // Cursors only lead forwards, so the way back is kept with the browser's history.
  const behind = history.state?.[name] ?? [];
  const turn = (to, trail) => change({ [name]: to }, { state: { [name]: trail } });
  return html`
    <div class="pager">
      <span class="muted">${children}</span>
      <${Button} small icon="chevron-left" disabled=${cursor == null}
        onClick=${() => turn(behind.at(-1), behind.slice(0, -1))}>
        ${cursor != null && !behind.length ? "First" : "Previous"}
      <//>
      <${Button} small icon="chevron-right" class="icon-last" disabled=${next == null}
        onClick=${() => turn(next, [...behind, cursor])}>Next<//>
    </div>
  `;
}
