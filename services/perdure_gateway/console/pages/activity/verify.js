import { post } from "../../api.js";
import { count, number } from "../../format.js";
import { useAction } from "../../hooks.js";
import { Button } from "../../parts/button.js";
import { Empty } from "../../parts/empty.js";
import { Field } from "../../parts/field.js";
import { entryHref } from "../../parts/happenings.js";
import { Notice, ProblemNotice } from "../../parts/notice.js";
import { Facts, Panel } from "../../parts/page.js";
import { Text, visible } from "../../parts/viewer.js";
import { useQuery } from "../../router.js";
import { html, useEffect, useRef, useState } from "../../ui.js";
import { Heading } from "./heading.js";

const INDEPENDENTLY = "perdure record export record.jsonl\nperdure record verify record.jsonl --key KEY";

export default function Verify() {
  const [filters] = useQuery();
  const [key, setKey] = useState("");
  const [checkpoint, setCheckpoint] = useState("");
  const [found, setFound] = useState(null);
  const isWanted = useRef(true);
  useEffect(() => () => void (isWanted.current = false), []);

  const verifying = useAction(async () => {
    setFound(null);
    // A signed note ends with a line feed, which copying tends to lose.
    let json = { key: key.trim() || null, checkpoint: checkpoint.trim() ? `${checkpoint.trim()}\n` : null };
    while (json && isWanted.current) {
      const page = await post("/v1/record/verify", { json });
      setFound(page);
      json = page.cursor && { cursor: page.cursor };
    }
  });

  function submit(event) {
    event.preventDefault();
    verifying.run();
  }

  return html`
    <${Heading} filters=${filters} />
    <div class="columns">
      <${Panel} title="Verify the record" description="Every hash, every signature, and the tree over them.">
        <form class="stack" onSubmit=${submit}>
          <${Field} mono label="A key that you trust" value=${key} onChange=${setKey}
            hint="Optional. Without one, the service checks the record against its own key." />
          <${Field} mono type="textarea" rows="5" label="An earlier checkpoint" value=${checkpoint} onChange=${setCheckpoint}
            hint="Optional. With one, it also checks that the record has only grown since." />
          <div><${Button} type="submit" kind="primary" icon="shield-check" busy=${verifying.busy}>Verify<//></div>
        </form>
        <div class="stack tight">
          <h3>The record's own service does this check. To trust nothing that runs here:</h3>
          <${Text} text=${INDEPENDENTLY} label="Commands" />
        </div>
      <//>
      <${Panel} title="What it found">
        <${ProblemNotice} error=${verifying.error} />
        ${found
          ? html`<${Finding} found=${found} />`
          : html`<${Empty} icon="shield-check" title="Nothing has been checked yet">Press Verify. It changes nothing.<//>`}
      <//>
    </div>
  `;
}

function Finding({ found }) {
  const { verified, fault, checked, size } = found;
  if (verified === null) {
    return html`
      <progress aria-label="Entries checked" value=${checked} max=${size} />
      <p class="muted">${number(checked)} of ${count(size, "entry", "entries")}</p>
    `;
  }
  if (!verified) {
    return html`
      <${Notice} tone="bad" title=${`The record does not verify: ${fault.kind}`}>
        ${visible(fault.detail)} <a href=${entryHref(fault.first)}>Open entry ${fault.first}</a>
      <//>
    `;
  }
  const facts = {
    Log: found.log,
    Key: html`<span class="mono">${found.key}</span>`,
    "From guards": `${number(found.from_sources)}, of which ${number(found.edited)} had names taken out`,
  };
  return html`
    <${Notice} tone="good" title=${`The record verifies: ${count(size, "entry", "entries")}`}>
      ${found.is_pinned ? "It was checked against your key." : "It was checked against the service's own key, since you gave none."}
    <//>
    <${Facts} items=${facts} />
    <div class="stack tight">
      <h3>Keep this checkpoint where perdure's operators cannot change it</h3>
      <${Text} text=${found.checkpoint} label="Checkpoint" />
    </div>
  `;
}
