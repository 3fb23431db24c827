// Write a job, see its problems as you type, read the plan, and only then run it.
import { useState } from "preact/hooks";
import { get, path, put } from "../api.js";
import { html } from "../html.js";
import { useAnswer, useMay, useSession, useTask } from "../live.js";
import { Dialog, NOT_ALLOWED } from "../parts/actions.js";
import { Card, Failure, Loaded, Page } from "../parts/basics.js";
import { Code } from "../parts/code.js";
import { Diff } from "../parts/diff.js";
import { Waits } from "../parts/outcome.js";
import { go, to } from "../routing.js";
import { counted, number } from "../words.js";

const TYPING_PAUSE_MS = 300;
const VARIABLES_FILE = "variables.hcl"; // What the server calls that text in a problem.
const CHANGES = {
  Place: "start",
  Canary: "start as canaries",
  DestructiveUpdate: "replace",
  InPlaceUpdate: "update in place",
  Migrate: "move",
  Stop: "stop",
  Preemptions: "evict",
};
const EXAMPLE = `job "hello" {
  group "greeter" {
    count = 2

    task "greet" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "while sleep 2; do echo Hello from $NOMAD_ALLOC_NAME; done"]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
`;

/** The file that the job was run from; or its JSON, if it came without one. */
async function readDraft(id, namespace) {
  const blank = { Source: EXAMPLE, Variables: "", VariableFlags: {} };
  if (!id) return blank;
  try {
    const { Source, Variables, VariableFlags } = await get(
      path`/v1/job/${id}/submission?namespace=${namespace}`,
    );
    return { Source, Variables, VariableFlags };
  } catch (error) {
    if (error.status !== 404) throw error;
    const job = await get(path`/v1/job/${id}?namespace=${namespace}`);
    return { ...blank, Source: JSON.stringify({ Job: job }, (_, value) => value ?? undefined, 2) };
  }
}

function summary({ Annotations }) {
  const groups = Object.values(Annotations.DesiredTGUpdates);
  const counts = Object.entries(CHANGES).map(([kind, verb]) => [
    groups.reduce((sum, group) => sum + group[kind], 0),
    verb,
  ]);
  const changes = counts
    .filter(([count]) => count)
    .map(([count, verb]) => `${number(count)} to ${verb}`);
  const goesOn = groups.some((group) => group.Ignore && (group.DestructiveUpdate || group.Canary));
  if (!changes.length) return "No allocation would start or stop.";
  return `Allocations: ${changes.join(", ")}.${goesOn ? " That is the first step of a rolling update." : ""}`;
}

function Plan({ job, namespace, draft, close }) {
  const plan = useAnswer(path`/v1/job/${job.ID}/plan?namespace=${namespace}`, {
    Job: job,
    Diff: true,
  });
  const unplaced = Object.entries(plan.data?.FailedTGAllocs ?? {});
  const mayAsk = useSession().ReadsNodes && unplaced.length > 0;
  const outcome = useAnswer(path`/v1/what-if?namespace=${namespace}`, mayAsk && { Job: job });
  const mayRun = useMay(namespace)("run");
  async function run() {
    const Submission = {
      ...draft,
      Format: draft.Source.trimStart().startsWith("{") ? "json" : "hcl2",
    };
    // Refused if someone has changed the job since this plan.
    const asPlanned = { EnforceIndex: true, JobModifyIndex: plan.data.JobModifyIndex };
    await put(path`/v1/jobs?namespace=${namespace}`, { Job: job, Submission, ...asPlanned });
    go(to.job(job.ID, namespace));
  }
  return html`
    <${Dialog}
      title="Plan for ${job.ID} in the namespace ${namespace}"
      verb="Run"
      ready=${mayRun && Boolean(plan.data)}
      act=${run}
      close=${close}
    >
      <${Loaded} from=${plan} saying="Planning…">
        ${(data) => html`
          <div class="outcome">
            <${Diff} of=${data.Diff} />
            <p class="notice idle" role="status">${summary(data)}</p>
            ${data.Annotations.PreemptedAllocs?.map(
              (victim) => html`
                <p class="notice warn">It would evict ${victim.Name}.</p>
              `,
            )}
            ${unplaced.map(
              ([group, failure]) => html`
                <p class="notice warn">
                  No node fits ${counted(failure.CoalescedFailures + 1, "replica")} of ${group}.
                </p>
              `,
            )}
            <${Waits} of=${outcome.data?.Waits} />
            ${
              !mayRun &&
              html`
                <p class="dim">${NOT_ALLOWED}</p>
              `
            }
          </div>
        `}
      <//>
    <//>
  `;
}

function Desk({ title, first, namespace }) {
  const [draft, setDraft] = useState(first);
  const [isPlanning, setPlanning] = useState(false);
  const review = useAnswer("/internal/ui/review?namespace=*", draft, TYPING_PAUSE_MS);
  const job = review.data?.Job;
  const problems = (review.data ?? review.last)?.Problems ?? [];
  const edit = (field) => (value) => setDraft((now) => ({ ...now, [field]: value }));
  const flag = ([name, value]) => html`
    <label>
      ${name}
      <input
        value=${value}
        onInput=${(event) => edit("VariableFlags")({ ...draft.VariableFlags, [name]: event.target.value })}
      />
    </label>
  `;
  const actions = html`
    <button class="primary" disabled=${!job} onClick=${() => setPlanning(true)}>Plan</button>
  `;
  return html`
    <${Page}
      title=${title}
      under="Nothing changes until you have seen the plan."
      actions=${actions}
    >
      <${Failure} error=${review.error} />
      <${Card} title="Job file">
        <${Code}
          label="Job file"
          text=${draft.Source}
          change=${edit("Source")}
          problems=${problems.filter((each) => each.File !== VARIABLES_FILE)}
        />
      <//>
      <${Card} title="Variables">
        <p class="dim">
          Values for the file's variables, one to a line:${" "}
          <code>name = "value"</code>
        </p>
        <${Code}
          label="Variables"
          text=${draft.Variables}
          change=${edit("Variables")}
          problems=${problems.filter((each) => each.File === VARIABLES_FILE)}
        />
        <div class="fields">${Object.entries(draft.VariableFlags).map(flag)}</div>
      <//>
      ${
        isPlanning &&
        job &&
        html`
          <${Plan}
            job=${job}
            namespace=${job.Namespace || namespace}
            draft=${draft}
            close=${() => setPlanning(false)}
          />
        `
      }
    <//>
  `;
}

export function Editor({ id, namespace }) {
  const [first, setFirst] = useState({});
  useTask(
    () =>
      readDraft(id, namespace).then(
        (data) => setFirst({ data }),
        (error) => setFirst({ error }),
      ),
    [],
  );
  return html`
    <${Loaded} from=${first}>
      ${(draft) => html`
        <${Desk} title=${id ? `Edit ${id}` : "Run a job"} first=${draft} namespace=${namespace} />
      `}
    <//>
  `;
}
