// What an operator should look at, worst first.
import { html } from "../html.js";
import { to } from "../routing.js";
import { counted } from "../words.js";
import { Badge, When } from "./basics.js";
import { Why } from "./why.js";

export const MOST_LISTED = 6;

const TROUBLES = {
  "short of disk": () => "This node takes no new work until its disk has room.",
  draining: (node) => `This node still holds ${counted(node.Allocations, "allocation")}.`,
};

export const isAiling = (state) =>
  ["down", "disconnected", ...Object.keys(TROUBLES)].includes(state);

export const TroubledJob = ({ job }) => html`
  <li>
    <${Badge} state=${job.State} />
    <${Why} id=${job.ID} namespace=${job.Namespace} most=${3} />
  </li>
`;

export const AilingBackup = ({ schedule }) => html`
  <li>
    <${Badge} state="failed" />
    <div>
      Backups of ${schedule.Of}
      <p>${schedule.Trouble}</p>
    </div>
  </li>
`;

export const AilingNode = ({ node }) => html`
  <li>
    <${Badge} state=${node.State} />
    <div>
      <a href=${to.node(node.ID)}>${node.Name}</a>
      <p>
        ${
          node.State in TROUBLES
            ? TROUBLES[node.State](node)
            : html`
                This node missed its heartbeats${" "}
                <${When} at=${node.Since} />
                .
              `
        }
      </p>
    </div>
  </li>
`;
