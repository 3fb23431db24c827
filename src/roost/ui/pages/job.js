import { path, put, send } from "../api.js";
import { html } from "../html.js";
import { useLive, useMay } from "../live.js";
import { Confirmed } from "../parts/actions.js";
import { Badge, Card, Empty, JobLink, Loaded, Page, Table, When } from "../parts/basics.js";
import { Diff } from "../parts/diff.js";
import { AllocationList, JobList } from "../parts/listing.js";
import { Restart, Rollout } from "../parts/rollout.js";
import { Reasons, reasonsOf, useWhy } from "../parts/why.js";
import { to } from "../routing.js";

const isWebAddress = (address) => /^https?:\/\//i.test(address);

/** From the job's `ui` block. */
function About({ ui: { Description, Links } }) {
  const link = ({ Label, Url }) =>
    isWebAddress(Url)
      ? html`
          <a class="button" href=${Url} target="_blank" rel="noreferrer">${Label}</a>
        `
      : html`
          <span>
            ${Label}:${" "}
            <code>${Url}</code>
          </span>
        `;
  return html`
    <${Card}>
      <p class="prose">${Description}</p>
      <div class="actions">${Links?.map(link)}</div>
    <//>
  `;
}

function RevertDiff({ job, version }) {
  const versions = useLive(
    path`/v1/job/${job.ID}/versions?namespace=${job.Namespace}&diff_version=${job.Version}`,
  );
  return html`
    <${Loaded} from=${versions}>
      ${({ Versions, Diffs }) => {
        const diff = Diffs[Versions.findIndex((each) => each.Version === version)];
        return (
          diff &&
          html`
            <${Diff} of=${diff} />
          `
        );
      }}
    <//>
  `;
}

function Versions({ job }) {
  const may = useMay(job.Namespace);
  const versions = useLive(path`/v1/job/${job.ID}/versions?namespace=${job.Namespace}`);
  const revert = (JobVersion) => () =>
    put(path`/v1/job/${job.ID}/revert?namespace=${job.Namespace}`, {
      JobVersion,
      EnforcePriorVersion: job.Version,
    });
  const columns = {
    Version: (each) => html`
      ${each.Version}${" "}${
        each.Stable &&
        html`
          <${Badge} state="stable" />
        `
      }${" "}${
        each.Stop &&
        html`
          <${Badge} state="stopped" />
        `
      }
    `,
    Submitted: (each) => html`
      <${When} at=${each.SubmitTime} />
    `,
    Action: ({ Version }) =>
      Version >= job.Version
        ? html`
            <span class="dim">current</span>
          `
        : html`
            <${Confirmed}
              may=${may("revert")}
              label="Revert"
              title="Revert to version ${Version}?"
              act=${revert(Version)}
            >
              <p>It is rolled out as a new version, with these changes:</p>
              <${RevertDiff} job=${job} version=${Version} />
            <//>
          `,
  };
  return html`
    <${Card} title="Versions">
      <${Loaded} from=${versions}>
        ${(data) => html`
          <${Table} rows=${data.Versions} columns=${columns} keyOf=${(each) => each.Version} />
        `}
      <//>
    <//>
  `;
}

function Details({ job }) {
  const { ID, Namespace, ParentID, Meta, UI } = job;
  const may = useMay(Namespace);
  const { data: why } = useWhy(ID, Namespace);
  const isParent = (job.Periodic?.Enabled || job.ParameterizedJob) && !job.Dispatched;
  const stack = Meta?.roost_stack;
  const under = html`
    ${why?.Headline}${" "}
    <span class="tag">${job.Type}</span>
    ${" "}
    <span class="tag">${Namespace}</span>
    ${
      stack &&
      html`
        ${" "}Part of${" "}
        <a href=${to.stack(stack, Namespace)}>${stack}</a>
        .
      `
    }
    ${
      ParentID &&
      html`
        ${" "}A run of${" "}
        <${JobLink} id=${ParentID} namespace=${Namespace} />
        .
      `
    }
  `;
  const actions = html`
    ${
      may("plan") &&
      html`
        <a class="button" href=${to.edit(ID, Namespace)}>Edit</a>
      `
    }
    ${
      !job.Stop &&
      html`
        <${Confirmed}
          may=${may("stop")}
          kind="danger"
          label="Stop"
          title="Stop ${ID}?"
          act=${() => send("DELETE", path`/v1/job/${ID}?namespace=${Namespace}`)}
        >
          <p>Its tasks end. Its volumes and versions stay, so a revert starts it again.</p>
        <//>
      `
    }
  `;
  return html`
    <${Page} title=${ID} under=${under} actions=${actions}>
      ${
        reasonsOf(why).length > 0 &&
        html`
          <${Card} title=${why.Settled ? "Notes" : "What it waits for"}>
            <${Reasons} of=${reasonsOf(why)} />
          <//>
        `
      }
      ${
        UI &&
        html`
          <${About} ui=${UI} />
        `
      }
      ${
        isParent
          ? html`
              <${Card} title="Runs">
                <${JobList}
                  within=${{ namespace: Namespace, parent: ID }}
                  empty=${html`
                    <${Empty} title="No runs yet" />
                  `}
                />
              <//>
            `
          : html`
              <${Rollout} job=${job} />
              <${Restart} job=${job} />
              <${Card} title="Allocations">
                <${AllocationList}
                  within=${{ namespace: Namespace, job: ID }}
                  empty=${html`
                    <${Empty} title="Nothing has been placed" />
                  `}
                />
              <//>
            `
      }
      <${Versions} job=${job} />
    <//>
  `;
}

export const Job = ({ id, namespace }) => html`
  <${Loaded} from=${useLive(path`/v1/job/${id}?namespace=${namespace}`)}>
    ${(job) => html`
      <${Details} job=${job} />
    `}
  <//>
`;
