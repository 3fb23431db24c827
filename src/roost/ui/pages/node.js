import { useState } from "preact/hooks";
import { path, put } from "../api.js";
import { html } from "../html.js";
import { useAnswer, useLive, useMay, useSession } from "../live.js";
import { Action, Dialog, Opener } from "../parts/actions.js";
import { Card, Empty, Facts, Loaded, Meter, Page, Table, When } from "../parts/basics.js";
import { AllocationList } from "../parts/listing.js";
import { Outcome } from "../parts/outcome.js";
import { Why } from "../parts/why.js";
import { megabytes, megahertz } from "../words.js";

const MINUTE_NS = 60e9;
const DEADLINES = {
  "1 hour": 60 * MINUTE_NS,
  "10 minutes": 10 * MINUTE_NS,
  "No deadline": 0,
  "At once": -1,
};
const MOST_EXPLAINED = 6;

function Drain({ node, close }) {
  const [deadline, setDeadline] = useState("1 hour");
  const DrainSpec = { Deadline: DEADLINES[deadline] };
  const answer = useAnswer("/v1/what-if?namespace=*", { Drain: [node.ID], DrainSpec });
  const act = () => put(path`/v1/node/${node.ID}/drain`, { DrainSpec });
  return html`
    <${Dialog}
      title="Drain ${node.Name}?"
      verb="Drain"
      kind="danger"
      ready=${Boolean(answer.data || answer.error)}
      act=${act}
      close=${close}
    >
      <label>
        Stop whatever is left after
        <select value=${deadline} onChange=${(event) => setDeadline(event.target.value)}>
          ${Object.keys(DEADLINES).map(
            (name) => html`
              <option>${name}</option>
            `,
          )}
        </select>
      </label>
      <${Outcome} answer=${answer} />
    <//>
  `;
}

function Actions({ node }) {
  const may = useSession().WritesNodes;
  if (node.Drain) {
    const end = () => put(path`/v1/node/${node.ID}/drain`, { MarkEligible: true });
    return html`
      <${Action} may=${may} act=${end}>Cancel the drain<//>
    `;
  }
  const Eligibility = node.SchedulingEligibility === "eligible" ? "ineligible" : "eligible";
  return html`
    <${Action} may=${may} act=${() => put(path`/v1/node/${node.ID}/eligibility`, { Eligibility })}>
      Mark ${Eligibility}
    <//>
    <${Opener} may=${may} kind="danger" label="Drain">
      ${(close) => html`
        <${Drain} node=${node} close=${close} />
      `}
    <//>
  `;
}

function Draining({ node, fill }) {
  const jobs = fill.filter((share) => share.JobID).slice(0, MOST_EXPLAINED);
  const { Deadline, ForceDeadline } = node.DrainStrategy;
  return html`
    <${Card} title="What the drain waits for">
      ${
        Deadline > 0 &&
        html`
          <p>
            Whatever is left is stopped${" "}
            <${When} at=${ForceDeadline} />
            .
          </p>
        `
      }
      ${jobs.map(
        (job) => html`
          <div class="wait" key="${job.Namespace}/${job.JobID}">
            <${Why} id=${job.JobID} namespace=${job.Namespace} most=${5} />
          </div>
        `,
      )}
    <//>
  `;
}

const pairs = (values) => html`
  <${Table}
    rows=${Object.entries(values)}
    columns=${{
      Key: ([key]) => html`
        <code>${key}</code>
      `,
      Value: ([, value]) => value,
    }}
  />
`;
const eventColumns = {
  When: (event) => html`
    <${When} at=${event.Timestamp} />
  `,
  Event: (event) => event.Message,
};

function Details({ node }) {
  const load = useLive(path`/internal/ui/nodes?q=${node.ID}`).data?.Rows.find(
    (each) => each.ID === node.ID,
  );
  const facts = {
    CPU:
      load &&
      html`
        <${Meter} value=${load.HeldCPU} of=${load.CPU} unit=${megahertz} />
      `,
    Memory:
      load &&
      html`
        <${Meter} value=${load.HeldMemory} of=${load.Memory} unit=${megabytes} />
      `,
    Address: node.Address,
    Datacenter: node.Datacenter,
    Pool: node.NodePool,
    Class: node.NodeClass,
    Drivers: Object.keys(node.Drivers)
      .filter((name) => node.Drivers[name].Healthy)
      .join(", "),
    Volumes: Object.keys(node.HostVolumes ?? {}).join(", "),
  };
  const meta = Object.entries(node.Meta).map(([key, value]) => [`meta.${key}`, value]);
  const attributes = Object.entries(node.Attributes).map(([key, value]) => [`attr.${key}`, value]);
  return html`
    <${Page}
      title=${node.Name}
      state=${load?.State}
      under=${html`
        <code>${node.ID}</code>
      `}
      actions=${html`
        <${Actions} node=${node} />
      `}
    >
      ${
        node.Drain &&
        load &&
        html`
          <${Draining} node=${node} fill=${load.Fill} />
        `
      }
      <${Card}><${Facts} of=${facts} /><//>
      ${
        useMay()("read") &&
        html`
          <${Card} title="Allocations">
            <${AllocationList}
              within=${{ node_id: node.ID }}
              empty=${html`
                <${Empty} title="Nothing has been placed here" />
              `}
            />
          <//>
        `
      }
      <${Card} title="Events">
        <${Table} rows=${node.Events.toReversed()} columns=${eventColumns} />
      <//>
      <${Card}>
        <details>
          <summary>What constraints can name</summary>
          ${pairs(Object.fromEntries([...meta, ...attributes.sort()]))}
        </details>
      <//>
    <//>
  `;
}

export const Node = ({ id }) => html`
  <${Loaded} from=${useLive(path`/v1/node/${id}`)}>
    ${(node) => html`
      <${Details} node=${node} />
    `}
  <//>
`;
