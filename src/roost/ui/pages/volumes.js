import { html } from "../html.js";
import { useLive } from "../live.js";
import { Badge, Card, Empty, Loaded, NodeLink, Page } from "../parts/basics.js";
import { Paged } from "../parts/listing.js";
import { to } from "../routing.js";
import { replica, sentence } from "../words.js";

const claimant = (claim) => replica({ ...claim, Group: claim.TaskGroupName });

const columns = {
  Volume: (volume) => html`
    <b>${volume.Name}</b>
    ${" "}${
      volume.Namespace &&
      volume.Namespace !== "default" &&
      html`
        <span class="tag">${volume.Namespace}</span>
      `
    }
  `,
  State: (volume) => html`
    <${Badge} state=${volume.State} />
    ${" "}${sentence(volume.StateDescription)}
  `,
  Node: (volume) => html`
    <${NodeLink} of=${volume} />
  `,
  "Claimed by": ({ Claims }) =>
    Claims.length
      ? Claims.map(
          (claim) => html`
            <div><a href=${to.job(claim.JobID, claim.Namespace)}>${claimant(claim)}</a></div>
          `,
        )
      : html`
          <span class="dim">nobody</span>
        `,
  Folder: (volume) => html`
    <code class="dim">${volume.HostPath}</code>
  `,
};

export function Volumes() {
  const textOf = (volume) => [
    volume.Name,
    volume.NodeName,
    volume.State,
    ...volume.Claims.map(claimant),
  ];
  const empty = html`
    <${Empty} title="No volumes yet" command="roost volume create data">
      A volume is a folder on one node. A sticky replica claims one, and always returns to it.
    <//>
  `;
  return html`
    <${Page} title="Volumes">
      <${Card}>
        <${Loaded} from=${useLive("/internal/ui/volumes?namespace=*")}>
          ${(volumes) =>
            volumes.length
              ? html`
                  <${Paged} noun="volumes" rows=${volumes} columns=${columns} textOf=${textOf} />
                `
              : empty}
        <//>
      <//>
    <//>
  `;
}
