// What would happen: the answer to a what-if question, or a rebalancing's moves.
import { put } from "../api.js";
import { html } from "../html.js";
import { useAnswer } from "../live.js";
import { number, replica } from "../words.js";
import { Dialog } from "./actions.js";
import { JobLink, Loaded, Table } from "./basics.js";
import { Reasons } from "./why.js";

const MOST_SHOWN = 50;

function Part({ title, of, children }) {
  if (!of?.length) return null;
  const more = of.length - MOST_SHOWN;
  return html`
    <h3>
      ${title}${" "}
      <span class="tag">${number(of.length)}</span>
    </h3>
    ${children(of.slice(0, MOST_SHOWN))}
    ${
      more > 0 &&
      html`
        <p class="dim">And ${number(more)} more.</p>
      `
    }
  `;
}

function Moves({ title, of }) {
  const end = (side) => of?.[0]?.[side] && ((move) => move[side]);
  const columns = { Replica: replica, From: end("From"), To: end("To") };
  return html`
    <${Part} title=${title} of=${of}>
      ${(rows) => html`
        <${Table} rows=${rows} columns=${columns} />
      `}
    <//>
  `;
}

const sentences = (rows) => html`
  <ul class="reasons">
    ${rows.map(
      (each) => html`
        <li>${each.Text}</li>
      `,
    )}
  </ul>
`;

export const Waits = ({ of }) => html`
  <${Part} title="Would wait" of=${of}>
    ${(jobs) =>
      jobs.map(
        (job) => html`
          <div class="wait">
            <${JobLink} id=${job.JobID} namespace=${job.Namespace} />
            <${Reasons} of=${job.Reasons} most=${5} />
          </div>
        `,
      )}
  <//>
`;

export const Outcome = ({ answer }) => html`
  <${Loaded} from=${answer} saying="Working it out…">
    ${(outcome) => html`
      <div class="outcome">
        <p class="notice ${outcome.Absorbed ? "good" : "warn"}" role="status">
          ${outcome.Headline}
        </p>
        <${Waits} of=${outcome.Waits} />
        <${Part} title="Data that would be stranded" of=${outcome.Stranded}>${sentences}<//>
        <${Moves} title="Would move" of=${outcome.Moves} />
        <${Moves} title="Would be replaced" of=${outcome.Replacements} />
        <${Moves} title="Would start" of=${outcome.Starts} />
        <${Moves} title="Would stop" of=${outcome.Stops} />
        <${Part} title="Failures that it could not absorb" of=${outcome.Failures}>
          ${(failures) =>
            failures.map(
              (failure) => html`
                <details>
                  <summary>
                    <b>${failure.NodeName}</b>
                    ${" "}${failure.Headline}
                  </summary>
                  <${Waits} of=${failure.Waits} />
                  ${sentences(failure.Stranded)}
                </details>
              `,
            )}
        <//>
        ${
          outcome.Assumptions.length > 0 &&
          html`
            <details class="dim">
              <summary>What this assumes</summary>
              ${sentences(outcome.Assumptions.map((Text) => ({ Text })))}
            </details>
          `
        }
      </div>
    `}
  <//>
`;

export function Rebalance({ close }) {
  const address = "/v1/rebalance?namespace=*";
  const plan = useAnswer(address, { DryRun: true });
  async function act() {
    const { Dropped, Headline } = await put(address, { Moves: plan.data.Moves });
    if (Dropped.length)
      throw new Error(
        [Headline, ...Dropped.map((move) => `${replica(move)}: ${move.Text}`)].join("\n"),
      );
  }
  const leftAlone = (rows) =>
    sentences(rows.map((each) => ({ Text: `${each.JobID}: ${each.Text}` })));
  return html`
    <${Dialog}
      title="Rebalance"
      verb="Make these moves"
      ready=${Boolean(plan.data?.Moves.length)}
      act=${act}
      close=${close}
    >
      <${Loaded} from=${plan} saying="Working it out…">
        ${({ Headline, Moves: moves, LeftAlone }) => html`
          <div class="outcome">
            <p class="notice idle" role="status">${Headline}</p>
            <${Moves} title="Would move" of=${moves} />
            <${Part} title="Left alone" of=${LeftAlone}>${leftAlone}<//>
          </div>
        `}
      <//>
    <//>
  `;
}
