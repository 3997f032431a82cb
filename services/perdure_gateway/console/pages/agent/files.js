import { send, withQuery } from "../../api.js";
import { bytes } from "../../format.js";
import { useGet, useLoad } from "../../hooks.js";
import { Button } from "../../parts/button.js";
import { Empty } from "../../parts/empty.js";
import { Search } from "../../parts/field.js";
import { Icon } from "../../parts/icon.js";
import { Loaded } from "../../parts/loaded.js";
import { Panel } from "../../parts/page.js";
import { Pager, Table } from "../../parts/table.js";
import { Text, visible } from "../../parts/viewer.js";
import { useQuery } from "../../router.js";
import { html } from "../../ui.js";
import { agentHref, agentUrl } from "./names.js";

const PAGE = 100;
const SHOWN_BYTES = 1024 * 1024;
const ICONS = { file: "file", folder: "folder", link: "arrow-right" };

export function Files({ id, agent }) {
  const [query, change] = useQuery();
  const listing = useGet(`${agentUrl(id)}/files`, null, { version: agent.entries });
  const from = Number(query.from) || 0;
  const name = (node) =>
    node.kind === "file"
      ? html`<a class="row-link mono" href=${agentHref(id, "files", { ...query, path: node.path })}>${visible(node.path)}</a>`
      : html`<span class="mono muted">${visible(node.path)}</span>`;
  const columns = [
    { name: "Path", kind: "wide", cell: (node) => html`<span class="file"><${Icon} name=${ICONS[node.kind]} />${name(node)}</span>` },
    { name: "Size", kind: "number muted", cell: (node) => (node.kind === "file" ? bytes(node.size) : node.kind) },
  ];

  function draw({ nodes }) {
    if (!nodes.some((node) => node.kind !== "folder")) {
      return html`<${Panel} flush><${Empty} icon="folder" title="It has no files">
        Give it some under <code>files</code> in the manifest, or let it write under <code>/workspace</code>.
      <//><//>`;
    }
    const found = nodes.filter((node) => node.path.includes(query.text ?? ""));
    const file = nodes.find((node) => node.kind === "file" && node.path === query.path);
    return html`
      <div class="filters" role="search">
        <${Search} label="Search by path" value=${query.text}
          onChange=${(text) => change({ text, from: null }, { replace: true })} />
      </div>
      <div class="columns files">
        <${Panel} flush>
          <${Table} label="Files" columns=${columns} rows=${found.slice(from, from + PAGE)}
            rowKey=${(node) => node.path} isCurrent=${(node) => node === file}
            empty=${html`<${Empty} icon="search" title="No path matches">Try less text.<//>`} />
          <${Pager} name="from" next=${from + PAGE < found.length ? from + PAGE : null} />
        <//>
        ${file
          ? html`<${File} id=${id} file=${file} version=${agent.entries} />`
          : html`<${Panel} flush><${Empty} icon="file" title="No file is open">Choose one to read or download it.<//><//>`}
      </div>
    `;
  }
  return html`<${Loaded} state=${listing}>${draw}<//>`;
}

function File({ id, file, version }) {
  const url = withQuery(`${agentUrl(id)}/file`, { path: file.path });
  const read = async (signal) => (file.size > SHOWN_BYTES ? null : asText(await send("GET", url, { signal })));
  const content = useLoad(read, [url], { version });
  const download = html`<${Button} small icon="download" href=${url} download=${file.path.split("/").at(-1)}>Download<//>`;
  return html`
    <${Panel} title=${html`<span class="mono">${visible(file.path)}</span>`} actions=${download}>
      <${Loaded} state=${content}>
        ${(text) =>
          text === null
            ? html`<p class="muted">It is not text, or is over ${bytes(SHOWN_BYTES)}. Download it to read it.</p>`
            : html`<${Text} tall label="Content" text=${text} />`}
      <//>
    <//>
  `;
}

async function asText(response) {
  const content = await response.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(content);
  } catch {
    return null;
  }
}
