// The difference between two versions of a job. What is unchanged is left out.
import { html } from "../html.js";

const MARKS = {
  Added: ["+", "good"],
  Deleted: ["−", "bad"],
  Edited: ["~", "warn"],
  None: [" ", ""],
};

const changed = (parts) => (parts ?? []).filter((part) => part.Type !== "None");

function line(part, depth, text) {
  const [sign, tone] = MARKS[part.Type];
  const notes =
    part.Annotations?.length > 0 &&
    html`
      <span class="dim">${`  (${part.Annotations.join(", ")})`}</span>
    `;
  return html`
    <div class=${tone}>${"  ".repeat(depth)}${sign} ${text}${notes}</div>
  `;
}

function settings(block, depth) {
  const value = (field) => {
    const [before, after] = [field.Old, field.New].map((each) => JSON.stringify(each));
    return { Added: after, Deleted: before }[field.Type] ?? `${before} → ${after}`;
  };
  return [
    changed(block.Fields).map((field) => line(field, depth, `${field.Name}: ${value(field)}`)),
    changed(block.Objects).map((inner) => [
      line(inner, depth, inner.Name),
      settings(inner, depth + 1),
    ]),
  ];
}

/** A new job, group or task is not spelled out. */
function section(kind, block, depth, within) {
  const heading = line(block, depth, `${kind} ${JSON.stringify(block.Name ?? block.ID)}`);
  return [heading, block.Type === "Edited" && settings(block, depth + 1), within];
}

export function Diff({ of: job }) {
  const tasks = (group) => changed(group.Tasks).map((task) => section("task", task, 2));
  const groups = changed(job.TaskGroups).map((group) => section("group", group, 1, tasks(group)));
  return html`
    <div class="diff">${section("job", job, 0, groups)}</div>
  `;
}
