import { html } from "../html.js";
import { useLive, useMay, useSession } from "../live.js";
import {
  AilingBackup,
  AilingNode,
  MOST_LISTED,
  TroubledJob,
  isAiling,
} from "../parts/attention.js";
import { Card, Loaded, Meter, Page } from "../parts/basics.js";
import { NodeMap } from "../parts/node-map.js";
import { counted, megabytes, megahertz, number } from "../words.js";
import { NoJobs, NoNodes, RunLink } from "./lists.js";

const MOST_MAPPED = 600;
const NOTHING = { Rows: [], States: {}, Total: 0, Troubled: 0 };

function Attention({ jobs = NOTHING, nodes = NOTHING }) {
  const troubled = jobs.Rows.filter((job) => job.Troubled);
  const ailing = nodes.Rows.filter((node) => isAiling(node.State)).slice(0, MOST_LISTED);
  const backups = useLive(useSession().ReadsVolumes && "/v1/backups/status?namespace=*");
  const unsafe = backups.data?.Schedules.filter((each) => each.Trouble).slice(0, MOST_LISTED) ?? [];
  if (!troubled.length && !ailing.length && !unsafe.length) {
    return (
      jobs.Total > 0 &&
      html`
        <p class="notice good" role="status">Nothing needs attention.</p>
      `
    );
  }
  const allAiling = Object.entries(nodes.States).reduce(
    (sum, [state, count]) => sum + isAiling(state) * count,
    0,
  );
  const more = (count, noun) =>
    count > 0 &&
    html`
      <li><a href="/ui/${noun}s">${counted(count, `more ${noun}`)}</a></li>
    `;
  return html`
    <${Card} title="Needs attention">
      <ul class="attention">
        ${troubled.map(
          (job) => html`
            <${TroubledJob} key="${job.Namespace}/${job.ID}" job=${job} />
          `,
        )}
        ${more(jobs.Troubled - troubled.length, "job")}
        ${ailing.map(
          (node) => html`
            <${AilingNode} key=${node.ID} node=${node} />
          `,
        )}
        ${more(allAiling - ailing.length, "node")}
        ${unsafe.map(
          (each) => html`
            <${AilingBackup} key="${each.Namespace}/${each.Of}" schedule=${each} />
          `,
        )}
      </ul>
    <//>
  `;
}

function Figures({ jobs, nodes }) {
  const figure = (label, href, value, note) => html`
    <a class="card figure" href=${href}>
      <span class="dim">${label}</span>
      <b>${number(value)}</b>
      <span class="dim">${note}</span>
    </a>
  `;
  const { CPU = 0, HeldCPU = 0, Memory = 0, HeldMemory = 0 } = nodes?.Totals ?? {};
  return html`
    <div class="figures">
      ${jobs && figure("Jobs", "/ui/jobs", jobs.Total, `${number(jobs.States.healthy ?? 0)} healthy`)}
      ${jobs && figure("Allocations", "/ui/allocations", jobs.Running, "running")}
      ${nodes && figure("Nodes", "/ui/nodes", nodes.Total, `${number(nodes.States.ready ?? 0)} ready`)}
      ${
        nodes &&
        html`
          <div class="card figure">
            <span class="dim">Capacity held</span>
            <${Meter} value=${HeldCPU} of=${CPU} unit=${megahertz} />
            <${Meter} value=${HeldMemory} of=${Memory} unit=${megabytes} />
          </div>
        `
      }
    </div>
  `;
}

export function Overview() {
  const { ReadsNodes } = useSession();
  const readsJobs = useMay()("read");
  const jobs = useLive(readsJobs && `/internal/ui/jobs?namespace=*&per_page=${MOST_LISTED}`);
  const nodes = useLive(ReadsNodes && `/internal/ui/nodes?per_page=${MOST_MAPPED}`);
  const map = ({ Rows, Total }) => html`
    ${
      Total
        ? html`
            <${NodeMap} nodes=${Rows} />
          `
        : html`
            <${NoNodes} />
          `
    }
    ${
      Total > Rows.length &&
      html`
        <p class="dim">
          The first ${number(Rows.length)} of${" "}
          <a href="/ui/nodes">${number(Total)} nodes</a>
          , with any that take no work first.
        </p>
      `
    }
  `;
  return html`
    <${Page}
      title="Overview"
      actions=${html`
        <${RunLink} />
      `}
    >
      ${
        !readsJobs &&
        !ReadsNodes &&
        html`
          <p class="notice idle">This token may read neither jobs nor nodes.</p>
        `
      }
      ${
        jobs.data &&
        !jobs.data.Total &&
        html`
          <${Card}><${NoJobs} /><//>
        `
      }
      <${Attention} jobs=${jobs.data} nodes=${nodes.data} />
      <${Figures} jobs=${jobs.data} nodes=${nodes.data} />
      ${
        ReadsNodes &&
        html`
          <${Card}
            title="Nodes"
            actions=${html`
              <a href="/ui/what-if">What if one fails?</a>
            `}
          >
            <${Loaded} from=${nodes}>${map}<//>
          <//>
        `
      }
    <//>
  `;
}
