// The pieces that every page is made of.
import { useEffect } from "preact/hooks";
import { html } from "../html.js";
import { to } from "../routing.js";
import { ago, number, sentence } from "../words.js";

const TONES = {
  good: "running healthy ready complete stable successful",
  busy: "deploying starting pending stopping removing canary",
  warn: "waiting held draining disconnected unknown quarantined restarting degraded",
  bad: "failed rolled-back lost down unhealthy unavailable short-of-disk",
};

export const toneOf = (state) =>
  Object.keys(TONES).find((tone) => TONES[tone].split(" ").includes(state?.replaceAll(" ", "-"))) ??
  "idle";

export const Badge = ({ state, tone = toneOf(state) }) => html`
  <span class="badge ${tone}">${state}</span>
`;

export function Page({ title, state, under, actions, children }) {
  useEffect(() => void (document.title = `${title} · Roost`), [title]);
  return html`
    <div class="heading">
      <div>
        <div class="title">
          <h1>${title}</h1>
          ${
            state &&
            html`
              <${Badge} state=${state} />
            `
          }
        </div>
        ${
          under &&
          html`
            <p class="dim">${under}</p>
          `
        }
      </div>
      <div class="actions">${actions}</div>
    </div>
    ${children}
  `;
}

export const Card = ({ title, href, actions, children }) => html`
  <section class="card" aria-label=${title}>
    ${
      title &&
      html`
        <div class="card-head">
          <h2>
            ${
              href
                ? html`
                    <a href=${href}>${title}</a>
                  `
                : title
            }
          </h2>
          <div class="actions">${actions}</div>
        </div>
      `
    }
    ${children}
  </section>
`;

export const Empty = ({ title, command, children }) => html`
  <div class="empty">
    <strong>${title}</strong>
    <p>${children}</p>
    ${
      command &&
      html`
        <code>${command}</code>
      `
    }
  </div>
`;

export const Failure = ({ error }) =>
  error &&
  html`
    <p class="notice ${error.status === 403 ? "idle" : "bad"}" role="alert">
      ${sentence(error.message)}
    </p>
  `;

/** Draws `children(data)` once there is an answer. */
export function Loaded({ from: { data, error }, saying = "Loading…", children }) {
  if (error)
    return html`
      <${Failure} error=${error} />
    `;
  return data
    ? children(data)
    : html`
        <p class="loading dim" role="status">${saying}</p>
      `;
}

/** `columns` maps each heading to what a row shows under it. On a phone, rows become cards. */
export function Table({ rows, columns, keyOf = (row) => row.ID }) {
  const cells = Object.entries(columns).filter(([, draw]) => draw);
  return html`
    <table>
      <thead>
        <tr>
          ${cells.map(
            ([name]) => html`
              <th scope="col">${name}</th>
            `,
          )}
        </tr>
      </thead>
      <tbody>
        ${rows.map(
          (row) => html`
            <tr key=${keyOf(row)}>
              ${cells.map(
                ([name, draw]) => html`
                  <td data-label=${name}><div>${draw(row)}</div></td>
                `,
              )}
            </tr>
          `,
        )}
      </tbody>
    </table>
  `;
}

export const Facts = ({ of }) => html`
  <dl class="facts">
    ${Object.entries(of).map(
      ([name, value]) =>
        (value || value === 0) &&
        html`
          <div>
            <dt>${name}</dt>
            <dd>${value}</dd>
          </div>
        `,
    )}
  </dl>
`;

export const Meter = ({ value, of, unit = number, tone = "accent" }) => html`
  <div class="meter">
    <span class="bar" aria-hidden="true">
      <i class=${tone} style=${{ width: `${Math.min((100 * value) / (of || 1), 100)}%` }} />
    </span>
    <span>
      ${unit(value)}${" "}
      <span class="dim">of ${unit(of)}</span>
    </span>
  </div>
`;

/** From nanoseconds, or from a date's text. */
export function When({ at }) {
  const date = new Date(typeof at === "number" ? at / 1e6 : at);
  return html`
    <time class="dim" datetime=${date.toISOString()} title=${date.toLocaleString()}>
      ${ago(date)}
    </time>
  `;
}

export const JobLink = ({ id, namespace }) => html`
  <span>
    <a href=${to.job(id, namespace)}>${id}</a>
    ${
      namespace !== "default" &&
      html`
        ${" "}
        <span class="tag">${namespace}</span>
      `
    }
  </span>
`;

export const NodeLink = ({ of }) => html`
  <a href=${to.node(of.NodeID)}>${of.NodeName}</a>
`;
