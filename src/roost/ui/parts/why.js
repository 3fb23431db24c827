// The scheduler's own sentences on what waits, and for what.
import { useState } from "preact/hooks";
import { path } from "../api.js";
import { html } from "../html.js";
import { useLive } from "../live.js";
import { number, ranges, some } from "../words.js";
import { JobLink } from "./basics.js";

const MORE_AT_A_TIME = 50;

export const useWhy = (id, namespace) =>
  useLive(id && path`/v1/job/${id}/why?namespace=${namespace}`);

export const reasonsOf = (why) =>
  why ? [...why.Reasons, ...(why.Warnings ?? []).map((Text) => ({ Text }))] : [];

function subject({ Group, Slots, Nodes }) {
  if (Nodes?.length) return `${Group} on ${some(Nodes)}`;
  return Slots?.length ? `${Group}[${some(ranges(Slots))}]` : Group;
}

export function Reasons({ of, most = 8 }) {
  const [shown, setShown] = useState(most);
  const item = (reason) => html`
    <li>
      ${
        reason.Group &&
        html`
          <code>${subject(reason)}</code>
        `
      }${" "}${reason.Text}
    </li>
  `;
  const more = html`
    <li>
      <button type="button" class="chip" onClick=${() => setShown(shown + MORE_AT_A_TIME)}>
        ${number(of.length - shown)} more
      </button>
    </li>
  `;
  return html`
    <ul class="reasons">
      ${of.slice(0, shown).map(item)}${of.length > shown && more}
    </ul>
  `;
}

/** A headline begins with the job's id, which becomes a link. */
export function Why({ id, namespace, most }) {
  const why = useWhy(id, namespace).data;
  return html`
    <div>
      <${JobLink} id=${id} namespace=${namespace} />
      ${why?.Headline.slice(id.length)}
      <${Reasons} of=${reasonsOf(why)} most=${most} />
    </div>
  `;
}
