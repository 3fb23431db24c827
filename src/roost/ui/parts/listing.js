// Long lists. The server searches, counts and pages them, so their length costs a browser nothing.
import { query } from "../api.js";
import { html } from "../html.js";
import { useLive } from "../live.js";
import { parameters, to } from "../routing.js";
import { megabytes, megahertz, number, replica, short } from "../words.js";
import { Badge, Empty, JobLink, Loaded, Meter, NodeLink, Table, When, toneOf } from "./basics.js";

const PAGE_SIZE = 50;

const Search = ({ label, value, change }) => html`
  <input
    type="search"
    aria-label=${label}
    placeholder=${label}
    value=${value ?? ""}
    onInput=${(event) => change({ q: event.target.value, page: 0 })}
  />
`;

const Pager = ({ page, pages, change }) =>
  pages > 1 &&
  html`
    <nav class="pager" aria-label="Pages">
      <button disabled=${page <= 1} onClick=${() => change({ page: page - 1 })}>Previous</button>
      <span class="dim">Page ${number(page)} of ${number(pages)}</span>
      <button disabled=${page >= pages} onClick=${() => change({ page: page + 1 })}>Next</button>
    </nav>
  `;

function Listing({ noun, within, columns, keyOf, empty }) {
  const [{ q, state, page }, change] = parameters();
  const list = useLive(
    `/internal/ui/${noun}${query({ namespace: "*", ...within, q, state, page })}`,
  );
  const chip = ([name, count]) => html`
    <button
      key=${name}
      class="chip ${toneOf(name)}"
      aria-pressed=${name === state}
      onClick=${() => change({ state: name === state ? "" : name, page: 0 })}
    >
      ${name}${" "}
      <b>${number(count)}</b>
    </button>
  `;
  return html`
    <${Loaded} from=${list}>
      ${({ Rows, States, Page, Pages }) =>
        !Rows.length && !q && !state
          ? empty
          : html`
              <div class="toolbar">
                <${Search} label="Search ${noun}" value=${q} change=${change} />
                ${Object.entries({ ...(state && { [state]: 0 }), ...States })
                  .sort()
                  .map(chip)}
              </div>
              ${
                Rows.length
                  ? html`
                      <${Table} rows=${Rows} columns=${columns} keyOf=${keyOf} />
                    `
                  : html`
                      <${Empty} title="Nothing matches">Try fewer words, or another state.<//>
                    `
              }
              <${Pager} page=${Page} pages=${Pages} change=${change} />
            `}
    <//>
  `;
}

const jobColumns = {
  Job: (job) => html`
    <${JobLink} id=${job.ID} namespace=${job.Namespace} />
  `,
  State: (job) => html`
    <${Badge} state=${job.State} />
  `,
  Replicas: (job) =>
    job.Wanted > 0 &&
    html`
      <${Meter} value=${job.Filled} of=${job.Wanted} tone=${toneOf(job.State)} />
    `,
  Type: (job) => job.Type,
  Stack: (job) =>
    job.Stack &&
    html`
      <a href=${to.stack(job.Stack, job.Namespace)}>${job.Stack}</a>
    `,
  Version: (job) => html`
    ${job.Version},${" "}
    <${When} at=${job.SubmitTime} />
  `,
};

export const JobList = ({ within, empty }) => html`
  <${Listing}
    noun="jobs"
    within=${within}
    columns=${jobColumns}
    keyOf=${(job) => `${job.Namespace}/${job.ID}`}
    empty=${empty}
  />
`;

const allocationColumns = {
  Allocation: (each) => html`
    <a href=${to.allocation(each.ID)}>${replica(each)}</a>
  `,
  State: (each) => html`
    <${Badge} state=${each.State} />
    ${" "}${
      each.Canary &&
      html`
        <span class="tag">canary</span>
      `
    }
  `,
  Node: (each) => html`
    <${NodeLink} of=${each} />
  `,
  Version: (each) => each.Version,
  Id: (each) => html`
    <code class="dim">${short(each.ID)}</code>
  `,
  Placed: (each) => html`
    <${When} at=${each.CreateTime} />
  `,
};

export const AllocationList = ({ within, empty }) => html`
  <${Listing} noun="allocations" within=${within} columns=${allocationColumns} empty=${empty} />
`;

const nodeColumns = {
  Node: (node) => html`
    <a href=${to.node(node.ID)}>${node.Name}</a>
  `,
  State: (node) => html`
    <${Badge} state=${node.State} />
  `,
  Place: (node) => [node.Datacenter, node.Rack].filter(Boolean).join(" / "),
  Allocations: (node) => number(node.Allocations),
  CPU: (node) => html`
    <${Meter} value=${node.HeldCPU} of=${node.CPU} unit=${megahertz} />
  `,
  Memory: (node) => html`
    <${Meter} value=${node.HeldMemory} of=${node.Memory} unit=${megabytes} />
  `,
};

export const NodeList = ({ empty }) => html`
  <${Listing} noun="nodes" columns=${nodeColumns} empty=${empty} />
`;

/** For a list that the server gives whole. */
export function Paged({ noun, rows, columns, keyOf, textOf }) {
  const [{ q = "", page }, change] = parameters();
  const words = q.toLowerCase().split(/\s+/);
  const found = rows.filter((row) =>
    words.every((word) => textOf(row).join(" ").toLowerCase().includes(word)),
  );
  const pages = Math.ceil(found.length / PAGE_SIZE);
  const shown = Math.max(Math.min(parseInt(page) || 1, pages), 1);
  return html`
    <div class="toolbar"><${Search} label="Search ${noun}" value=${q} change=${change} /></div>
    <${Table}
      rows=${found.slice((shown - 1) * PAGE_SIZE, shown * PAGE_SIZE)}
      columns=${columns}
      keyOf=${keyOf}
    />
    <${Pager} page=${shown} pages=${pages} change=${change} />
  `;
}
