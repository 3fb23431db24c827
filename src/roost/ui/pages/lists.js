// The pages that list jobs, stacks, allocations and nodes.
import { path } from "../api.js";
import { html } from "../html.js";
import { useLive, useMay } from "../live.js";
import { Opener } from "../parts/actions.js";
import { TroubledJob } from "../parts/attention.js";
import { Badge, Card, Empty, Loaded, Page, Table } from "../parts/basics.js";
import { AllocationList, JobList, NodeList } from "../parts/listing.js";
import { Rebalance } from "../parts/outcome.js";
import { Rollout } from "../parts/rollout.js";
import { to } from "../routing.js";
import { some } from "../words.js";

export const RunLink = () =>
  useMay()("plan") &&
  html`
    <a class="button primary" href="/ui/run">Run a job</a>
  `;

export const NoJobs = () => html`
  <${Empty} title="No jobs yet" command="roost job run web.nomad.hcl">
    <a href="/ui/run">Start from an example</a>
    , or run a file of your own:
  <//>
`;

export const NoNodes = () => html`
  <${Empty}
    title="No nodes yet"
    command="roost node --data-dir node --server ${location.origin} --join TOKEN"
  >
    Jobs wait until one joins. Get a token from${" "}
    <code>roost join-token create</code>
    , and on each machine:
  <//>
`;

export const Jobs = () => html`
  <${Page}
    title="Jobs"
    actions=${html`
      <${RunLink} />
    `}
  >
    <${Card}>
      <${JobList}
        empty=${html`
          <${NoJobs} />
        `}
      />
    <//>
  <//>
`;

export const Allocations = () => html`
  <${Page} title="Allocations">
    <${Card}>
      <${AllocationList}
        empty=${html`
          <${Empty} title="No allocations yet">
            Each replica of a${" "}
            <a href="/ui/jobs">job</a>
            ${" "}shows here once it is placed on a node.
          <//>
        `}
      />
    <//>
  <//>
`;

export function Nodes() {
  const rebalance = html`
    <${Opener} may=${useMay()("replace")} label="Rebalance">
      ${(close) => html`
        <${Rebalance} close=${close} />
      `}
    <//>
  `;
  return html`
    <${Page} title="Nodes" actions=${rebalance}>
      <${Card}>
        <${NodeList}
          empty=${html`
            <${NoNodes} />
          `}
        />
      <//>
    <//>
  `;
}

const stackColumns = {
  Stack: (stack) => html`
    <a href=${to.stack(stack.Name, stack.Namespace)}>${stack.Name}</a>
  `,
  State: (stack) => html`
    <${Badge} state=${stack.State} />
  `,
  Jobs: (stack) => some(stack.Jobs.map((job) => job.ID).sort()),
  Namespace: (stack) => stack.Namespace,
};

export function Stacks() {
  const empty = html`
    <${Empty} title="No stacks yet" command="roost stack deploy compose.yaml">
      A stack is a Compose project, run as one job for each service.
    <//>
  `;
  return html`
    <${Page} title="Stacks">
      <${Card}>
        <${Loaded} from=${useLive("/internal/ui/stacks?namespace=*")}>
          ${(stacks) =>
            stacks.length
              ? html`
                  <${Table} rows=${stacks} columns=${stackColumns} />
                `
              : empty}
        <//>
      <//>
    <//>
  `;
}

function Member({ id, namespace }) {
  const { data: job } = useLive(path`/v1/job/${id}?namespace=${namespace}`);
  return (
    job &&
    html`
      <${Rollout} job=${job} title=${id} href=${to.job(id, namespace)} />
    `
  );
}

export function Stack({ id, namespace }) {
  const stacks = useLive(path`/internal/ui/stacks?namespace=${namespace}`);
  const stack = stacks.data?.find((each) => each.Name === id);
  const jobs = stack?.Jobs ?? [];
  const troubled = jobs.filter((job) => job.Troubled);
  return html`
    <${Page} title=${id} state=${stack?.State} under="Stack in the namespace ${namespace}">
      <${Loaded} from=${stacks}>
        ${() =>
          !jobs.length &&
          html`
            <${Empty} title="There is no such stack"><a href="/ui/stacks">See all stacks</a><//>
          `}
      <//>
      ${
        troubled.length > 0 &&
        html`
          <${Card} title="Needs attention">
            <ul class="attention">
              ${troubled.map(
                (job) => html`
                  <${TroubledJob} key=${job.ID} job=${job} />
                `,
              )}
            </ul>
          <//>
        `
      }
      ${jobs
        .map((job) => job.ID)
        .sort()
        .map(
          (name) => html`
            <${Member} key=${name} id=${name} namespace=${namespace} />
          `,
        )}
    <//>
  `;
}
