// A text area over a coloured copy of its text, in which each problem shows on its own line.
import { useRef } from "preact/hooks";
import { html } from "../html.js";

const TOKENS = /("(?:[^"\\]|\\.)*")|(#.*|\/\/.*)|(^\s*[\w-]+(?=\s*["{]))/g;
const KINDS = ["string", "comment", "block"];
const MOST_LINES_COLOURED = 2000;

function coloured(text) {
  // Splitting gives plain text, then each of the pattern's groups, and so on.
  return text.split(TOKENS).map((piece, at) => {
    const kind = KINDS[(at % (KINDS.length + 1)) - 1];
    return piece && kind
      ? html`
          <span class=${kind}>${piece}</span>
        `
      : piece;
  });
}

export function Code({ label, text, change, problems }) {
  const area = useRef();
  const lines = text.split("\n");

  function visit({ Line }) {
    const offset = lines
      .slice(0, Math.max(Line - 1, 0))
      .reduce((sum, each) => sum + each.length + 1, 0);
    area.current.setSelectionRange(offset, offset);
    area.current.focus();
  }

  function line(words, at) {
    const problem = problems.find((each) => each.Line === at + 1);
    return html`
      <div class=${problem?.Severity} data-line=${at + 1}>
        ${at < MOST_LINES_COLOURED ? coloured(words) : words}${
          problem &&
          html`
            <em>${problem.Message}</em>
          `
        }
      </div>
    `;
  }

  const hasError = problems.some((each) => each.Severity === "error");
  return html`
    <div class="code">
      <div class="sheet">
        <div class="lines" aria-hidden="true">${lines.map(line)}</div>
        <textarea
          ref=${area}
          aria-label=${label}
          aria-invalid=${hasError}
          wrap="off"
          spellcheck=${false}
          autocapitalize="off"
          value=${text}
          onInput=${(event) => change(event.target.value)}
        />
      </div>
    </div>
    <div class="problems" aria-live="polite">
      ${problems.map(
        (problem) => html`
          <button
            class=${problem.Severity === "error" ? "bad" : "warn"}
            onClick=${() => visit(problem)}
          >
            <b>${problem.Line ? `Line ${problem.Line}` : label}</b>
            ${" "}${problem.Message}
          </button>
        `,
      )}
    </div>
  `;
}
