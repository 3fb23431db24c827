// Follows the end of a task's output.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { path, send } from "../api.js";
import { html } from "../html.js";
import { sleep, useTask } from "../live.js";
import { Card, Failure } from "./basics.js";

const KEPT_CHARACTERS = 200_000;
const RETRY_MS = 2000;
const NEAR_THE_END_PX = 40;
const COLOUR_CODES = /\x1b\[[0-9;]*[A-Za-z]/g;

function useLog(allocation, task, stream) {
  const [log, setLog] = useState({ text: "" });
  const hasEnded = allocation.TaskStates?.[task]?.State === "dead";
  useTask(
    async (signal) => {
      const address = path`/v1/client/fs/logs/${allocation.ID}?task=${task}&type=${stream}&follow=${!hasEnded}&origin=end&offset=${KEPT_CHARACTERS}&plain=true`;
      do {
        let text = "";
        try {
          const response = await send("GET", address, undefined, signal);
          const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
          setLog({ text });
          for (let chunk; !(chunk = await reader.read()).done;) {
            text = (text + chunk.value).slice(-KEPT_CHARACTERS);
            setLog({ text });
          }
        } catch (error) {
          if (!signal.aborted) setLog({ text, error });
        }
        await sleep(RETRY_MS);
      } while (!hasEnded && !signal.aborted);
    },
    [task, stream, hasEnded],
  );
  return log;
}

export function Logs({ allocation, tasks }) {
  const [task, setTask] = useState(tasks[0]);
  const [stream, setStream] = useState("stdout");
  const { text, error } = useLog(allocation, task, stream);
  const pane = useRef();
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) pane.current.scrollTop = pane.current.scrollHeight;
  }, [text]);
  function noteScroll({ target: { scrollHeight, scrollTop, clientHeight } }) {
    isAtEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_THE_END_PX;
  }
  const choices = html`
    ${
      tasks.length > 1 &&
      html`
        <select aria-label="Task" value=${task} onChange=${(event) => setTask(event.target.value)}>
          ${tasks.map(
            (name) => html`
              <option value=${name}>${name}</option>
            `,
          )}
        </select>
      `
    }
    ${["stdout", "stderr"].map(
      (name) => html`
        <button class="chip" aria-pressed=${name === stream} onClick=${() => setStream(name)}>
          ${name}
        </button>
      `,
    )}
  `;
  return html`
    <${Card} title="Logs" actions=${choices}>
      <${Failure} error=${error} />
      <pre
        class="log"
        ref=${pane}
        tabindex="0"
        aria-label="${stream} of ${task}"
        onScroll=${noteScroll}
      >
      ${
          text.replace(COLOUR_CODES, "") ||
          html`
            <span class="dim">Nothing on ${stream} yet.</span>
          `
        }
    </pre>
    <//>
  `;
}
