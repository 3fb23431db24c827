// The scheduler's own sentences on what waits, and for what.
import { path } from "../api.js";
import { html } from "../html.js";
import { useLive } from "../live.js";
import { number, ranges, some } from "../words.js";

export const useWhy = (id, namespace) => useLive(id && path`/v1/job/${id}/why?namespace=${namespace}`);

function subject({ Group, Slots, Nodes }) {
  if (Nodes?.length) return `${Group} on ${some(Nodes)}`;
  return Slots?.length ? `${Group}[${some(ranges(Slots))}]` : Group;
}

export const Reasons = ({ of, most = 20 }) => html`<ul class="reasons">
  ${of.slice(0, most).map((reason) => html`<li>${reason.Group && html`<code>${subject(reason)}</code> `}${reason.Text}</li>`)}
  ${of.length > most && html`<li class="dim">And ${number(of.length - most)} more.</li>`}
</ul>`;

export function Why({ id, namespace, most }) {
  const { data } = useWhy(id, namespace);
  return data && html`<p>${data.Headline}</p><${Reasons} of=${data.Reasons} most=${most} />`;
}
