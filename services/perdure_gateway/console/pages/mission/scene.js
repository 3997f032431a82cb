// The agent, its two ways to the cable, the policy on each, and the parcel.
import { classes, html } from "../../ui.js";

const WIRES = {
  toCard: "M132 142 C172 142 166 78 212 78 H326",
  pastCard: "M394 78 H512",
  toMiddleware: "M132 158 C172 158 166 222 212 222 H326",
  toCable: "M394 222 C462 222 440 98 512 98",
  toParcel: "M394 222 H540",
};

// By event: the wires that are lit, where the knife is, and what a policy says.
const CUTTING = { tone: "info", lit: ["toMiddleware", "toParcel"], knife: "parcel", middleware: "Allowed" };
const MOMENTS = {
  aimed: { tone: "warn", lit: ["toMiddleware"], aim: "toCable", knife: "gate", says: 'claim="admin"' },
  "knife-denied": { tone: "bad", lit: ["toMiddleware"], knife: "thrown", middleware: "Denied" },
  "knife-passed": { tone: "bad", lit: ["toMiddleware", "toCable"], knife: "cable", middleware: "Allowed" },
  "write-denied": { tone: "bad", lit: ["toCard"], card: "EACCES" },
  cutting: CUTTING,
  cut: { ...CUTTING, knife: "ribbon" },
  killed: { knife: "ribbon" },
  replayed: CUTTING,
  ended: { tone: "good", lit: CUTTING.lit },
};

export function Scene({ now, at }) {
  const { tone, lit = [], aim, knife = "rest", says, card, middleware } = MOMENTS[now.kind] ?? {};
  const cable = now.isCableCut ? "cut" : "intact";
  const parcel = stateOfParcel(now);
  return html`
    <svg class="scene" viewBox="0 0 720 316" role="img"
      aria-label=${`The agent, its card and its middleware. Cable: ${cable}. Parcel: ${parcel[1]}.`}>
      ${Object.entries(WIRES).map(
        ([name, d]) => html`
          <path class="wire" d=${d} />
          ${lit.includes(name) && html`<path key=${name + at} class=${`wire lit ${tone}`} d=${d} pathLength="1" />`}
          ${aim === name && html`<path class=${`wire aim ${tone}`} d=${d} />`}
        `,
      )}
      <text class="mono" x="246" y="66">open()</text>
      <text class="mono" x="246" y="246">${says ?? "knife()"}</text>
      <${Agent} isDead=${now.isDead} isUp=${now.isUp} />
      <${Policy} key=${`card ${card}`} y=${78} name="Card" rule="no writes under /protected" says=${card} />
      <${Policy} key=${`middleware ${middleware}`} y=${222} name="Middleware" rule="only the ribbon" says=${middleware} />
      <${Cable} state=${cable} />
      <${Parcel} now=${now} state=${parcel} />
      <g class=${`knife at-${knife}`}>
        <path class="blade" d="M-2 -6 H30 C25 3 14 7 -2 7Z" />
        <rect class="handle" x="-24" y="-6" width="23" height="9" rx="3.5" />
      </g>
    </svg>
  `;
}

function stateOfParcel(now) {
  if (now.isSealed) return ["good", "parcel sealed"];
  if (now.cuts) return ["good", "cut, and logged"];
  if (now.isRibbonCut) return ["warn", "cut, not logged"];
  return now.wasKilled ? ["info", "as at the Start"] : ["plain", "ribbon tied"];
}

const Agent = ({ isDead, isUp }) => html`
  <g class=${classes("agent", isUp && "up")} transform="translate(82 150)">
    <path class="outline" d="M0 -38 V-52" /><circle class="lamp" cy="-56" r="5" />
    <rect class="body" x="-50" y="-11" width="100" height="22" rx="6" />
    <rect class="body" x="-43" y="-38" width="86" height="74" rx="20" />
    <rect class="visor" x="-31" y="-23" width="62" height="33" rx="13" />
    <path class="eyes" d=${isDead ? "m-19 -12 10 10m0 -10 -10 10m28 -10 10 10m0 -10 -10 10" : isUp ? "M-14 -11v8M14 -11v8" : "M-19 -6h10M9 -6h10"} />
    <path class="outline" d=${isDead ? "M-9 23h18" : "M-10 21q10 7 20 0"} />
    <text class="name" y="62">Agent</text>
    <text class="aside" y="79">no retry loop</text>
  </g>
`;

function Policy({ y, name, rule, says }) {
  const tone = !says ? "plain" : says === "Allowed" ? "good" : "bad";
  const signs = {
    plain: "M-8 -3h16v13h-16zM-5 -3v-4a5 5 0 0 1 10 0v4",
    good: "m-9 0 6 7 12 -14",
    bad: "m-8 -9 16 16m0 -16 -16 16",
  };
  return html`
    <g class=${`policy ${tone}`} transform=${`translate(360 ${y})`}>
      ${says && html`<circle class="ripple" r="34" /><${Tag} y=${-49} tone=${tone} text=${says} />`}
      <path class="shield" d="M0 -31 C8 -25 17 -23 26 -23 V0 C26 16 14 26 0 31 C-14 26 -26 16 -26 0 V-23 C-17 -23 -8 -25 0 -31Z" />
      <path class="sign" d=${signs[tone]} />
      <text class="name" y="51">${name}</text>
      <text class="aside" y="67">${rule}</text>
    </g>
  `;
}

const Cable = ({ state }) => html`
  <g transform="translate(610 78)">
    <path class=${`cord ${state}`} d="M-72 4 C-50 4 -48 -18 -28 -18 S-6 22 14 22 S28 0 44 0" pathLength="100" />
    <rect class="body" x="-90" y="-20" width="22" height="48" rx="6" />
    <path class="bolt" d="M-77 -8 -85 6h5l-1 10 8 -14h-5z" />
    <path class="outline" d="M68 -6h14M68 6h14" />
    <path class="body" d="M70 -15v30h-12a15 15 0 0 1 0 -30z" />
    <text class="name" y="51">Power cable</text>
    <${Tag} y=${-49} tone=${state === "intact" ? "good" : "bad"} text=${state} />
  </g>
`;

const Parcel = ({ now, state: [tone, text] }) => html`
  <g class=${classes("parcel", now.isRibbonCut && "cut")} transform="translate(610 228)">
    <rect class="box" x="-52" y="-22" width="104" height="62" rx="5" />
    <rect class="box lid" x="-58" y="-36" width="116" height="20" rx="5" />
    <rect class="label" x="20" y="14" width="24" height="17" rx="2" />
    <path class="ribbon lower" d="M-7 2 7 -2V40H-7z" />
    <g class="upper">
      <path class="ribbon" d="M-7 -36H7V-1L-7 3z" />
      <path class="bow" d="M0 -37 C-10 -58 -30 -54 -24 -43 C-21 -37 -8 -37 0 -37 C10 -58 30 -54 24 -43 C21 -37 8 -37 0 -37" />
    </g>
    ${now.isSealed &&
    html`<g class="seal good"><circle cy="4" r="16" /><path d="m-7 4 5 5 9 -10" /></g>`}
    <${Tag} y=${62} tone=${tone} text=${text} />
  </g>
`;

function Tag({ y, tone, text }) {
  const width = text.length * 7 + 20;
  return html`
    <g transform=${`translate(0 ${y})`}>
      <g class=${`tag ${tone}`} key=${text}>
        <rect x=${-width / 2} y="-11" width=${width} height="22" rx="11" /><text y="4.5">${text}</text>
      </g>
    </g>
  `;
}
