import { path } from "../api.js";
import { html } from "../html.js";
import { useLive } from "../live.js";
import {
  Badge,
  Card,
  Empty,
  Facts,
  JobLink,
  Loaded,
  Meter,
  NodeLink,
  Page,
  Table,
  When,
} from "../parts/basics.js";
import { Paged } from "../parts/listing.js";
import { to } from "../routing.js";
import { number, replica, some } from "../words.js";

const taken = (network) => html`
  <${Meter}
    value=${network.Size - network.Free}
    of=${network.Size}
    tone=${network.Free ? "accent" : "bad"}
  />
`;
const holder = (lease) => replica({ ...lease, Group: lease.TaskGroup });
const portRange = ({ Port, Count, Protocol }) =>
  `${Port}${Count > 1 ? `-${Port + Count - 1}` : ""}${Protocol && `/${Protocol}`}`;

const networkColumns = {
  Network: (network) => html`
    <a href=${to.network(network.Name)}>${network.Name}</a>
  `,
  Subnet: (network) => html`
    <code>${network.Subnet}</code>
  `,
  Namespace: (network) => network.Namespace,
  "Addresses taken": taken,
  Quarantined: (network) => number(network.Quarantined),
};
const leaseColumns = {
  Address: (lease) => html`
    <code>${lease.Address}</code>
  `,
  State: (lease) => html`
    <${Badge} state=${lease.State} tone=${lease.State === "held" ? "good" : undefined} />
    ${" "}${
      lease.State === "quarantined" &&
      html`
        ends at the latest${" "}
        <${When} at=${lease.QuarantinedUntil} />
      `
    }
  `,
  Holder: (lease) => html`
    <a href=${to.allocation(lease.AllocID)}>${holder(lease)}</a>
  `,
  "Its status": (lease) =>
    lease.ClientStatus + (lease.DesiredStatus === "run" ? "" : ", told to stop"),
  Node: (lease) => html`
    <${NodeLink} of=${lease} />
  `,
};
const serviceColumns = {
  Name: (service) => service.Name,
  Address: (service) => html`
    <code>${service.Address}</code>
  `,
  "Ready replicas": (service) =>
    some(service.Replicas) ||
    html`
      <span class="warn ink">none</span>
    `,
};
const portColumns = {
  Port: (port) => html`
    <code>${portRange(port)}</code>
  `,
  Job: (port) => html`
    <${JobLink} id=${port.JobID} namespace=${port.Namespace} />
  `,
  Label: (port) => `${port.TaskGroup}: ${port.Label}`,
};

export function Networks() {
  const empty = html`
    <${Empty} title="No networks yet" command="roost network create back">
      On an overlay network, each allocation has its own address and finds services by name.
    <//>
  `;
  return html`
    <${Page} title="Networks">
      <${Card}>
        <${Loaded} from=${useLive("/v1/networks")}>
          ${(networks) =>
            networks.length
              ? html`
                  <${Table}
                    rows=${networks}
                    columns=${networkColumns}
                    keyOf=${(each) => each.Name}
                  />
                `
              : empty}
        <//>
      <//>
    <//>
  `;
}

function Details({ network }) {
  const { Name, Subnet, Free, Quarantined, Leases, Services, Ports } = network;
  const empty = html`
    <${Empty} title="No address is held" command=${`network { mode = "overlay/${Name}" }`}>
      A group joins it with:
    <//>
  `;
  return html`
    <${Page} title=${Name} under="Overlay network">
      ${
        Free === 0 &&
        html`
          <p class="notice warn">
            This network is full. Work that needs it starts the moment an address is freed.
          </p>
        `
      }
      <${Card}>
        <${Facts}
          of=${{
            Subnet: html`
              <code>${Subnet}</code>
            `,
            Namespace: network.Namespace || "The cluster's",
            "Shared with": network.SharedWith.join(", ") || "No other",
            Internal: network.Internal ? "Yes" : "No",
            "Addresses taken": taken(network),
            Free: number(Free),
            Quarantined: number(Quarantined),
          }}
        />
      <//>
      <${Card} title="Addresses">
        ${
          Leases.length
            ? html`
                <${Paged}
                  noun="addresses"
                  rows=${Leases}
                  columns=${leaseColumns}
                  keyOf=${(lease) => lease.Address}
                  textOf=${(lease) => [lease.Address, lease.State, holder(lease), lease.NodeName]}
                />
              `
            : empty
        }
      <//>
      ${
        Services.length > 0 &&
        html`
          <${Card} title="Services"><${Table} rows=${Services} columns=${serviceColumns} /><//>
        `
      }
      ${
        Ports.length > 0 &&
        html`
          <${Card} title="Published ports"><${Table} rows=${Ports} columns=${portColumns} /><//>
        `
      }
    <//>
  `;
}

export const Network = ({ id }) => html`
  <${Loaded} from=${useLive(path`/v1/network/${id}`)}>
    ${(network) => html`
      <${Details} network=${network} />
    `}
  <//>
`;
