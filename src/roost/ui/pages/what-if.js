import { useState } from "preact/hooks";
import { html } from "../html.js";
import { useAnswer, useLive } from "../live.js";
import { Card, Loaded, Page } from "../parts/basics.js";
import { Outcome } from "../parts/outcome.js";
import { NoNodes } from "./lists.js";

const MOST_OFFERED = 1000;
const QUESTIONS = {
  "Any one node is lost": { fields: [], body: () => ({ AnyOneNode: true }) },
  "A node is lost": { fields: ["node"], body: ({ node }) => ({ Lose: [node] }) },
  "A node is drained": { fields: ["node"], body: ({ node }) => ({ Drain: [node] }) },
  "A rack is lost": {
    fields: ["rack"],
    body: ({ rack }) => ({ LoseWhere: { "meta.rack": rack } }),
  },
  "Nodes are added": {
    fields: ["count", "node"],
    body: ({ node, count }) => ({ Add: [{ Like: node, Count: Number(count) }] }),
  },
};

function Question({ nodes, ask }) {
  const [kind, setKind] = useState(Object.keys(QUESTIONS)[0]);
  const { fields, body } = QUESTIONS[kind];
  const racks = [...new Set(nodes.map((node) => node.Rack))].filter(Boolean).sort();
  const inputs = {
    node: html`
      <label>
        ${fields.includes("count") ? "Like" : "Node"}
        <select name="node">
          ${nodes.map(
            (node) => html`
              <option key=${node.ID} value=${node.ID}>${node.Name}</option>
            `,
          )}
        </select>
      </label>
    `,
    rack: html`
      <label>
        Rack
        <input name="rack" list="racks" required placeholder="A node's meta.rack" />
        <datalist id="racks">
          ${racks.map(
            (rack) => html`
              <option value=${rack} />
            `,
          )}
        </datalist>
      </label>
    `,
    count: html`
      <label>
        How many
        <input name="count" type="number" min="1" required defaultValue="1" />
      </label>
    `,
  };
  function submit(event) {
    event.preventDefault();
    ask(body(Object.fromEntries(new FormData(event.target))));
  }
  return html`
    <form class="fields" onSubmit=${submit}>
      <label>
        What if
        <select value=${kind} onChange=${(event) => setKind(event.target.value)}>
          ${Object.keys(QUESTIONS).map(
            (name) => html`
              <option>${name}</option>
            `,
          )}
        </select>
      </label>
      ${fields.map((field) => inputs[field])}
      <button class="primary">Ask</button>
    </form>
  `;
}

const Answer = ({ question }) => html`
  <${Card} title="Answer">
    <${Outcome} answer=${useAnswer("/v1/what-if?namespace=*", question)} />
  <//>
`;

export function WhatIf() {
  const [asked, setAsked] = useState(null);
  const ask = (question) => setAsked({ question, time: performance.now() });
  return html`
    <${Page}
      title="What if"
      under="The real scheduler answers, on a copy of the cluster. Asking changes nothing."
    >
      <${Card}>
        <${Loaded} from=${useLive(`/internal/ui/nodes?per_page=${MOST_OFFERED}`)}>
          ${({ Rows }) =>
            Rows.length
              ? html`
                  <${Question} nodes=${Rows} ask=${ask} />
                `
              : html`
                  <${NoNodes} />
                `}
        <//>
      <//>
      ${
        asked &&
        html`
          <${Answer} key=${asked.time} question=${asked.question} />
        `
      }
    <//>
  `;
}
