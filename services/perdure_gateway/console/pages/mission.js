import { href, navigate, useQuery } from "../router.js";
import { useMay } from "../session.js";
import { html } from "../ui.js";
import { Missions } from "./mission/missions.js";

export default function MissionPage() {
  const [query] = useQuery();
  const link = (changes) => href("/mission", { ...query, ...changes });
  const place = { ...query, link, go: (changes) => navigate(link(changes), { replace: true }) };
  return html`<${Missions} place=${place} mayRun=${useMay("operate")} />`;
}
