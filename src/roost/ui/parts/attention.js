// What an operator should look at, worst first.
import { html } from "../html.js";
import { to } from "../routing.js";
import { counted } from "../words.js";
import { Badge, When } from "./basics.js";
import { Why } from "./why.js";

export const MOST_LISTED = 6;

export const isAiling = (state) => ["down", "disconnected", "draining"].includes(state);

export const TroubledJob = ({ job }) => html`
  <li>
    <${Badge} state=${job.State} />
    <${Why} id=${job.ID} namespace=${job.Namespace} most=${3} />
  </li>
`;

export const AilingNode = ({ node }) => html`
  <li>
    <${Badge} state=${node.State} />
    <div>
      <a href=${to.node(node.ID)}>${node.Name}</a>
      <p>
        ${
          node.State === "draining"
            ? `This node still holds ${counted(node.Allocations, "allocation")}.`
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
