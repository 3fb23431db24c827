// What an allocation really uses, beside what it was given, since the page was opened.
import { useEffect, useState } from "preact/hooks";
import { path } from "../api.js";
import { html } from "../html.js";
import { useLive } from "../live.js";
import { megabytes, megahertz } from "../words.js";
import { Card, Loaded } from "./basics.js";

const EVERY_MS = 2000;
const SAMPLES = 60;

function Trend({ label, values, given, unit }) {
  const top = Math.max(given, ...values) || 1;
  const y = (value) => 39 - (38 * value) / top;
  const drawn = values.length > 1 ? values : [values[0], values[0]];
  const points = drawn
    .map((value, at) => `${(100 * at) / (drawn.length - 1)},${y(value)}`)
    .join(" ");
  return html`
    <figure class="trend">
      <figcaption>
        <span class="dim">${label}</span>
        ${" "}
        <b>${unit(values.at(-1))}</b>
        ${" "}
        <span class="dim">of ${unit(given)}</span>
      </figcaption>
      <svg viewBox="0 0 100 40" preserveAspectRatio="none" aria-hidden="true">
        <line x1="0" x2="100" y1=${y(given)} y2=${y(given)} />
        <polygon points="0,40 ${points} 100,40" />
        <polyline points=${points} />
      </svg>
    </figure>
  `;
}

export function Usage({ allocation: { ID, Resources } }) {
  const { data, error } = useLive(path`/v1/client/allocation/${ID}/stats`, EVERY_MS);
  const [samples, setSamples] = useState(null);
  useEffect(() => {
    if (data) setSamples((kept) => [...(kept ?? []), data.ResourceUsage].slice(-SAMPLES));
  }, [data]);
  return html`
    <${Card} title="Resource use">
      <${Loaded} from=${{ data: samples, error }} saying="Measuring…">
        ${() => html`
          <div class="pair">
            <${Trend}
              label="CPU"
              values=${samples.map((each) => each.CpuStats.TotalTicks)}
              given=${Resources.CPU}
              unit=${megahertz}
            />
            <${Trend}
              label="Memory"
              values=${samples.map((each) => each.MemoryStats.RSS / 2 ** 20)}
              given=${Resources.MemoryMB}
              unit=${megabytes}
            />
          </div>
        `}
      <//>
    <//>
  `;
}
