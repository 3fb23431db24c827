import { path, put } from "../api.js";
import { html } from "../html.js";
import { useLive, useMay } from "../live.js";
import { Confirmed } from "../parts/actions.js";
import {
  Card,
  Empty,
  Facts,
  JobLink,
  Loaded,
  NodeLink,
  Page,
  Table,
  When,
} from "../parts/basics.js";
import { Logs } from "../parts/logs.js";
import { Usage } from "../parts/usage.js";
import { Reasons, useWhy } from "../parts/why.js";
import { to } from "../routing.js";
import { sentence, short } from "../words.js";

const eventColumns = {
  When: (event) => html`
    <${When} at=${event.Time} />
  `,
  Task: (event) => event.task,
  Event: (event) => html`
    <span class=${event.FailsTask ? "bad ink" : ""}>${event.Type}</span>
  `,
  Details: (event) => event.DisplayMessage,
};

function Events({ tasks }) {
  const events = Object.entries(tasks ?? {}).flatMap(([task, { Events }]) =>
    Events.map((event) => ({ ...event, task })),
  );
  events.reverse().sort((a, b) => b.Time - a.Time);
  return html`
    <${Card} title="Events">
      ${
        events.length
          ? html`
              <${Table} rows=${events} columns=${eventColumns} />
            `
          : html`
              <${Empty} title="Its node has reported nothing yet" />
            `
      }
    <//>
  `;
}

function Waiting({ allocation: { JobID, Namespace, TaskGroup, Name, NodeName } }) {
  const slot = Number(Name.match(/\[(\d+)\]$/)[1]);
  const reasons = useWhy(JobID, Namespace).data?.Reasons ?? [];
  const own = reasons.filter(
    ({ Group, Slots, Nodes }) =>
      Group === TaskGroup && (Slots.includes(slot) || Nodes.includes(NodeName)),
  );
  return (
    own.length > 0 &&
    html`
      <${Card} title="What it waits for"><${Reasons} of=${own} /><//>
    `
  );
}

function facts(allocation) {
  const { JobID, Namespace, AllocatedResources, NetworkStatus, DeploymentStatus } = allocation;
  const other = (id) =>
    id &&
    html`
      <a href=${to.allocation(id)}>${short(id)}</a>
    `;
  return {
    Job: html`
      <${JobLink} id=${JobID} namespace=${Namespace} />
    `,
    Version: allocation.JobVersion,
    Node: html`
      <${NodeLink} of=${allocation} />
    `,
    Placed: html`
      <${When} at=${allocation.CreateTime} />
    `,
    Health: { true: "healthy", false: "unhealthy" }[
      allocation.ClientStatus === "running" && DeploymentStatus?.Healthy
        ? allocation.Passing
        : DeploymentStatus?.Healthy
    ],
    Ports: AllocatedResources.Shared.Ports?.map(
      (port) => html`
        <div>
          ${port.Label}${" "}
          <code>${port.HostIP}:${port.Value}</code>
        </div>
      `,
    ),
    Addresses: NetworkStatus?.Attachments.map(
      (each) => html`
        <div>
          <a href=${to.network(each.Network)}>${each.Network}</a>
          ${" "}
          <code>${each.Address}</code>
        </div>
      `,
    ),
    "Stopped because": sentence(allocation.DesiredDescription),
    Follows: other(allocation.PreviousAllocation),
    "Followed by": other(allocation.NextAllocation),
  };
}

function Details({ allocation }) {
  const { ID, Name, Namespace, ClientStatus, DesiredStatus, TaskStates } = allocation;
  const may = useMay(Namespace);
  const isRunning = ClientStatus === "running";
  const isLive = DesiredStatus === "run" && (isRunning || ClientStatus === "pending");
  const tasks = allocation.Job.TaskGroups.find(
    (group) => group.Name === allocation.TaskGroup,
  ).Tasks.map((task) => task.Name);
  const actions =
    isLive &&
    html`
      <${Confirmed}
        may=${may("replace")}
        label="Restart"
        title="Restart ${Name}?"
        act=${() => put(path`/v1/client/allocation/${ID}/restart`, {})}
      >
        <p>Its running tasks are stopped and started again, on the same node.</p>
      <//>
      <${Confirmed}
        may=${may("replace")}
        kind="danger"
        label="Replace"
        title="Replace ${Name}?"
        act=${() => put(path`/v1/allocation/${ID}/stop`)}
      >
        <p>It is stopped, and a new allocation takes its slot, perhaps on another node.</p>
      <//>
    `;
  return html`
    <${Page}
      title=${Name}
      state=${ClientStatus}
      under=${html`
        <code>${ID}</code>
      `}
      actions=${actions}
    >
      ${
        !allocation.NextAllocation &&
        html`
          <${Waiting} allocation=${allocation} />
        `
      }
      <${Card}><${Facts} of=${facts(allocation)} /><//>
      ${
        isRunning &&
        html`
          <${Usage} allocation=${allocation} />
        `
      }
      ${
        may("logs")
          ? TaskStates &&
            html`
              <${Logs} allocation=${allocation} tasks=${tasks} />
            `
          : html`
              <p class="notice idle">Your token's policy does not allow reading logs.</p>
            `
      }
      <${Events} tasks=${TaskStates} />
    <//>
  `;
}

export const Allocation = ({ id }) => html`
  <${Loaded} from=${useLive(path`/v1/allocation/${id}`)}>
    ${(allocation) => html`
      <${Details} allocation=${allocation} />
    `}
  <//>
`;
