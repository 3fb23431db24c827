// Each node as a tile, with a colour for each job that holds its CPU and memory.
import { html } from "../html.js";
import { to } from "../routing.js";
import { megabytes, megahertz, number } from "../words.js";
import { toneOf } from "./basics.js";

const COLOURS = 10;
const ROOMY_UP_TO = 48;
const OTHERS = "other work";

const keyOf = (share) => `${share.Namespace}/${share.JobID}`;

/** The jobs that hold most memory, by name, so that a colour stays while their sizes change. */
function largestJobs(nodes) {
  const jobs = new Map();
  for (const share of nodes.flatMap((node) => node.Fill).filter((each) => each.JobID)) {
    jobs.set(keyOf(share), {
      ...share,
      Memory: share.Memory + (jobs.get(keyOf(share))?.Memory ?? 0),
    });
  }
  const largest = [...jobs.values()].sort((a, b) => b.Memory - a.Memory).slice(0, COLOURS);
  return largest.sort((a, b) => keyOf(a).localeCompare(keyOf(b)));
}

function describe(node) {
  const held = `${megahertz(node.HeldCPU)} and ${megabytes(node.HeldMemory)} held`;
  const jobs = node.Fill.map((share) => `${number(share.Count)} × ${share.JobID || OTHERS}`);
  return [`${node.Name}: ${node.State}, ${held}`, ...jobs].join("\n");
}

export function NodeMap({ nodes }) {
  const jobs = largestJobs(nodes);
  const colours = new Map(jobs.map((job, at) => [keyOf(job), `var(--job-${at})`]));
  const isRoomy = nodes.length <= ROOMY_UP_TO;

  // One gradient for a whole bar, so that hundreds of nodes stay a few elements each.
  function bar(node, resource) {
    let filled = 0;
    const stops = node.Fill.map((share) => {
      filled += (100 * share[resource]) / (node[resource] || 1);
      return `${colours.get(keyOf(share)) ?? "var(--idle)"} 0 ${filled}%`;
    });
    const backgroundImage = `linear-gradient(90deg, ${[...stops, "transparent 0 100%"]})`;
    const share = Math.round(filled);
    return html`
      <span class="fill">
        ${
          isRoomy &&
          html`
            <small>${resource === "CPU" ? "CPU" : "Mem"}</small>
          `
        }
        <i style=${{ backgroundImage }} />
        ${
          isRoomy &&
          html`
            <small>${share}%</small>
          `
        }
      </span>
    `;
  }

  // Hundreds of tiles would be as many stops for Tab; the list of nodes is the way there.
  const tile = (node) => html`
    <a
      key=${node.ID}
      class="tile ${node.State === "ready" ? "" : toneOf(node.State)}"
      href=${to.node(node.ID)}
      title=${describe(node)}
      aria-label=${describe(node)}
      tabindex=${isRoomy ? null : -1}
    >
      ${
        isRoomy &&
        html`
          <span class="tile-name">
            <b>${node.Name}</b>
            <small>${node.State === "ready" ? node.Rack : node.State}</small>
          </span>
        `
      }
      ${bar(node, "CPU")}${bar(node, "Memory")}
    </a>
  `;
  const hasOthers = nodes.some((node) => node.Fill.some((share) => !colours.has(keyOf(share))));
  return html`
    <div class="map ${isRoomy ? "" : "dense"}">${nodes.map(tile)}</div>
    <ul class="legend">
      ${jobs.map(
        (job) => html`
          <li>
            <i style=${{ background: colours.get(keyOf(job)) }} />
            <a href=${to.job(job.JobID, job.Namespace)}>${job.JobID}</a>
          </li>
        `,
      )}
      ${
        hasOthers &&
        html`
          <li>
            <i class="idle" />
            ${OTHERS}
          </li>
        `
      }
    </ul>
  `;
}
