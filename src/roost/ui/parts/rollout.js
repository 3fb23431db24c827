// A job's groups, replica by replica, its deployment's buttons, and its rolling restart.
import { path, put } from "../api.js";
import { html } from "../html.js";
import { useLive, useMay } from "../live.js";
import { to } from "../routing.js";
import { counted, number, replica, sentence } from "../words.js";
import { Action, Confirmed } from "./actions.js";
import { Badge, Card, toneOf, When } from "./basics.js";

const IN_BATCH = ["stopping", "starting", "healthy"];
const MOST_UNPLACED_DRAWN = 100;
const MOST_TAB_STOPS = 24; // Past that, the list of allocations is the way there.

function DeploymentActions({ deployment }) {
  const { ID, Namespace, JobVersion, Status, TaskGroups } = deployment;
  const may = useMay(Namespace);
  const request = (verb, body) => () =>
    put(path`/v1/deployment/${verb}/${ID}?namespace=${Namespace}`, { DeploymentID: ID, ...body });
  const groups = Object.values(TaskGroups);
  const isPaused = Status === "paused";
  return html`
    ${
      groups.some((group) => group.DesiredCanaries && !group.Promoted) &&
      html`
        <${Action} may=${may("promote")} kind="primary" act=${request("promote", { All: true })}>
          Promote
        <//>
      `
    }
    <${Action} may=${may("pause")} act=${request("pause", { Pause: !isPaused })}>
      ${isPaused ? "Resume" : "Pause"}
    <//>
    <${Confirmed}
      may=${may("fail")}
      kind="danger"
      label="Fail"
      title="Fail the rollout of version ${JobVersion}?"
      act=${request("fail")}
    >
      <p>
        No more replicas are replaced.
        ${groups.some((group) => group.AutoRevert) ? " The job reverts to its last stable version, if it has one." : " Those that were replaced stay as they are."}
      </p>
    <//>
  `;
}

function Scale({ job, group }) {
  const act = ({ count }) =>
    put(path`/v1/job/${job.ID}/scale?namespace=${job.Namespace}`, {
      Count: Number(count),
      Target: { Group: group.Name },
    });
  return html`
    <${Confirmed}
      may=${useMay(job.Namespace)("scale")}
      label="Scale"
      title="Scale ${group.Name}"
      act=${act}
    >
      <label>
        Replicas
        <input name="count" type="number" min="0" required defaultValue=${group.Count} />
      </label>
    <//>
  `;
}

function Group({
  job,
  group,
  rollout,
  placed: { States, Replicas } = { States: {}, Replicas: [] },
}) {
  const isPerNode = job.Type.startsWith("sys");
  const total = Object.values(States).reduce((sum, count) => sum + count, 0);
  const unplaced = isPerNode || job.Stop ? 0 : Math.max(group.Count - total, 0);
  const cell = (each) => {
    const label = `${replica(each)} on ${each.NodeName}: ${each.Canary ? "canary, " : ""}${each.State}, version ${each.Version}`;
    return html`
      <a
        key=${each.ID}
        class="cell ${toneOf(each.State)} ${each.Canary ? "canary" : ""}"
        href=${to.allocation(each.ID)}
        title=${label}
        aria-label=${label}
        tabindex=${total > MOST_TAB_STOPS ? -1 : null}
      >
        v${each.Version}
      </a>
    `;
  };
  return html`
    <div class="group" role="group" aria-label=${group.Name}>
      <div class="card-head">
        <div>
          <h3>${group.Name}</h3>
          <span class="dim">
            ${isPerNode ? "On every node" : counted(group.Count, "replica")}
            ${rollout && ` · ${number(rollout.HealthyAllocs)} of ${number(rollout.DesiredTotal)} healthy on version ${job.Version}`}
          </span>
        </div>
        ${
          !isPerNode &&
          !job.Stop &&
          html`
            <div class="actions"><${Scale} job=${job} group=${group} /></div>
          `
        }
      </div>
      <div class="cells ${total + unplaced > MOST_TAB_STOPS ? "dense" : ""}">
        ${Replicas.map(cell)}
        ${Array.from(
          { length: Math.min(unplaced, MOST_UNPLACED_DRAWN) },
          () => html`
            <span class="cell unplaced" title="Not placed" />
          `,
        )}
      </div>
      <ul class="legend">
        ${Object.entries(States)
          .sort()
          .map(
            ([state, count]) => html`
              <li>
                <i class=${toneOf(state)} />
                ${number(count)} ${state}
              </li>
            `,
          )}
        ${
          unplaced > 0 &&
          html`
            <li>
              <i class="unplaced" />
              ${number(unplaced)} not placed
            </li>
          `
        }
        ${
          total > Replicas.length &&
          html`
            <li class="dim">The first ${Replicas.length} are drawn.</li>
          `
        }
      </ul>
    </div>
  `;
}

export function Rollout({ job, title = "Replicas", href }) {
  const { data: latest } = useLive(path`/v1/job/${job.ID}/deployment?namespace=${job.Namespace}`);
  const { data: status } = useLive(path`/v1/job/${job.ID}/status?namespace=${job.Namespace}`);
  const { data: groups } = useLive(
    path`/internal/ui/replicas?job=${job.ID}&namespace=${job.Namespace}`,
  );
  const deployment = latest?.JobVersion === job.Version ? latest : null;
  const isActive = ["running", "paused"].includes(deployment?.Status);
  return html`
    <${Card}
      title=${title}
      href=${href}
      actions=${
        isActive &&
        html`
          <${DeploymentActions} deployment=${deployment} />
        `
      }
    >
      ${
        status &&
        html`
          <p class="status">
            <${Badge} state=${status.State} />
            ${" "}${status.Message}
          </p>
        `
      }
      ${
        groups &&
        job.TaskGroups.map(
          (group) => html`
            <${Group}
              key=${group.Name}
              job=${job}
              group=${group}
              placed=${Object.hasOwn(groups, group.Name) ? groups[group.Name] : undefined}
              rollout=${isActive && deployment.TaskGroups[group.Name]}
            />
          `,
        )
      }
    <//>
  `;
}

/** The one that runs, or else the latest. */
export function Restart({ job }) {
  const may = useMay(job.Namespace);
  const { data: all } = useLive(path`/v1/job/${job.ID}/restarts?namespace=${job.Namespace}`);
  const restart = all?.findLast((each) => each.Status === "running") ?? all?.at(-1);
  if (!restart) return null;
  const { Status, StatusDescription, Restarted, Remaining, Allocations, CreateTime } = restart;
  const isRunning = Status === "running";
  const batch = Allocations.filter((each) => IN_BATCH.includes(each.Stage));
  const counts = [`${counted(Restarted, "allocation")} restarted`];
  if (isRunning) counts.push(`${number(Remaining + batch.length)} to go`);
  else if (Remaining) counts.push(`${number(Remaining)} left alone`);
  const cancel = html`
    <${Action}
      may=${may("replace")}
      act=${() => put(path`/v1/job/${job.ID}/restart/cancel?namespace=${job.Namespace}`, {})}
    >
      Cancel
    <//>
  `;
  const member = ({ ID, Name, Stage }) => html`
    <li key=${ID}>
      <a href=${to.allocation(ID)}>${Name}</a>
      ${" "}
      <${Badge} state=${Stage} />
    </li>
  `;
  return html`
    <${Card} title="Rolling restart" actions=${isRunning && cancel}>
      <p class="status">
        <${Badge} state=${isRunning ? "restarting" : Status} />
        ${" "}Begun${" "}
        <${When} at=${CreateTime} />
        : ${counts.join(", ")}.${" "}${StatusDescription && sentence(StatusDescription)}
      </p>
      ${
        batch.length > 0 &&
        html`
          <ul class="legend">
            ${batch.slice(0, MOST_TAB_STOPS).map(member)}
          </ul>
        `
      }
    <//>
  `;
}
