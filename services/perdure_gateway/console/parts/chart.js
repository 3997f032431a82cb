import { clock, compact } from "../format.js";
import { html, useLayoutEffect, useRef, useState } from "../ui.js";

const MARGIN = { top: 8, right: 8, bottom: 22, left: 54 };
const COLOURS = 6;
const LABEL_PIXELS = 110;

/**
 * Lines, or with `bars` stacked bars. `labels` has one for each step along the bottom, which
 * `formatLabel` writes out. A series is `{name, values, tone}`, where a null value is a gap. The
 * pointer and the arrow keys choose a step, whose values the legend shows. `binary` puts the grid
 * at round numbers of KiB, MiB and so on, and the axis reaches at least to `least`.
 */
export function Chart(props) {
  const { title, labels, series, bars, height = 160, least = 2 } = props;
  const { format = compact, formatLabel = (at) => clock(at) } = props;
  const [box, width] = useWidth();
  const [chosen, choose] = useState(null);
  const last = labels.length - 1;
  const at = chosen !== null && chosen <= last ? chosen : null;

  const stacked = (step, upTo) => sum(series.slice(0, upTo).map((one) => one.values[step]));
  const peaks = bars ? labels.map((_, step) => stacked(step)) : series.flatMap((one) => one.values);
  const top = roundUp(Math.max(least, ...peaks), props.binary);
  const pitch = Math.max(width - MARGIN.left - MARGIN.right, 1) / Math.max(labels.length, 1);
  const x = (step) => MARGIN.left + (step + 0.5) * pitch;
  const y = (value) => MARGIN.top + (1 - value / top) * (height - MARGIN.top - MARGIN.bottom);
  const colour = (one, index) => one.tone ?? `series-${index % COLOURS}`;
  const clamp = (step) => Math.max(0, Math.min(last, step));

  const stepAt = ({ clientX }) =>
    clamp(Math.floor((clientX - box.current.getBoundingClientRect().left - MARGIN.left) / pitch));

  function onKeyDown(event) {
    const from = at ?? last + 1;
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: last }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    choose(clamp(to));
  }

  const drawBars = (one, index) =>
    one.values.map((value, step) => {
      const thickness = Math.min(pitch * 0.72, 44);
      const tall = Math.max(y(0) - y(value), 1.5);
      return value > 0
        ? html`<rect x=${x(step) - thickness / 2} y=${y(stacked(step, index)) - tall}
            width=${thickness} height=${tall} rx="1.5" />`
        : null;
    });

  const drawLine = ({ values }) =>
    runs(values).map((steps) => {
      const line = steps.map((step) => `${x(step)},${y(values[step])}`).join(" ");
      return html`
        ${series.length <= 3 && html`<path class="area" d=${`M${x(steps[0])},${y(0)} ${line} V${y(0)}`} />`}
        <path class="line" d=${`M${line} h0`} />
      `;
    });

  function shown({ values }) {
    const value = at !== null ? values[at] : bars ? sum(values) : values.at(-1);
    return value == null ? "—" : format(value);
  }

  const every = Math.ceil(LABEL_PIXELS / pitch);
  const isLabelled = (step) => step % every === Math.floor(every / 2) && x(step) < width - 28;
  return html`
    <figure class="chart" ref=${box}>
      <svg height=${height} role="img" tabindex="0"
        aria-label=${`${title}. The arrow keys read out its values.`}
        onPointerMove=${(event) => choose(stepAt(event))} onPointerLeave=${() => choose(null)}
        onKeyDown=${onKeyDown} onBlur=${() => choose(null)}>
        ${[0, top / 2, top].map(
          (value) => html`
            <line class="grid" x1=${MARGIN.left} x2=${width - MARGIN.right} y1=${y(value)} y2=${y(value)} />
            <text x=${MARGIN.left - 8} y=${y(value) + 4} text-anchor="end">${format(value)}</text>
          `,
        )}
        ${labels.map(
          (label, step) =>
            isLabelled(step) &&
            html`<text x=${x(step)} y=${height - 4} text-anchor="middle">${formatLabel(label)}</text>`,
        )}
        ${at !== null && html`<line class="cursor" x1=${x(at)} x2=${x(at)} y1=${y(top)} y2=${y(0)} />`}
        ${series.map(
          (one, index) => html`<g class=${colour(one, index)}>${(bars ? drawBars : drawLine)(one, index)}</g>`,
        )}
      </svg>
      <figcaption aria-live=${at === null ? "off" : "polite"}>
        ${series.map(
          (one, index) => html`<span><i class=${colour(one, index)} />${one.name} <b>${shown(one)}</b></span>`,
        )}
        ${at !== null && html`<span class="chart-when">${formatLabel(labels[at])}</span>`}
      </figcaption>
    </figure>
  `;
}

const sum = (values) => values.reduce((total, value) => total + (value ?? 0), 0);

/** A round number at or above `value`, whose half is round too. */
function roundUp(value, binary) {
  const unit = binary ? 1024 ** Math.floor(Math.log2(value) / 10) : 1;
  const power = unit * 10 ** Math.floor(Math.log10(value / unit));
  return power * [2, 4, 6, 8, 10].find((step) => step * power >= value * (1 - 1e-9));
}

/** The positions in each stretch between gaps. */
function runs(values) {
  const found = [];
  values.forEach((value, step) => {
    if (value == null) return;
    if (values[step - 1] == null) found.push([]);
    found.at(-1).push(step);
  });
  return found;
}

function useWidth() {
  const box = useRef();
  const [width, setWidth] = useState(300);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setWidth(contentRect.width));
    observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  return [box, width];
}
