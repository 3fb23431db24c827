// Buttons that change the cluster. One that the token may not use stays in sight, and says so.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { html } from "../html.js";
import { useAction } from "../live.js";
import { Failure } from "./basics.js";

export const NOT_ALLOWED = "Your token's policy does not allow this.";

const Gated = ({ may, kind, onClick, children }) => html`
  <button
    type="button"
    class=${kind}
    disabled=${!may}
    title=${may ? null : NOT_ALLOWED}
    onClick=${onClick}
  >
    ${children}
  </button>
`;

/** Acts at once. For what is easily undone. */
export function Action({ may, kind, act, children }) {
  const [start, { error }] = useAction(act);
  return html`
    <${Gated} may=${may} kind=${kind} onClick=${start}>${children}<//>
    <${Failure} error=${error} />
  `;
}

/** Opens the dialog that `children(close)` draws. */
export function Opener({ may, kind, label, children }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <${Gated} may=${may} kind=${kind} onClick=${() => setOpen(true)}>${label}<//>
    ${isOpen && children(() => setOpen(false))}
  `;
}

/** `act` gets the values of the dialog's named fields. A refusal shows in the dialog. */
export function Dialog({ title, verb, kind = "primary", ready = true, act, close, children }) {
  const dialog = useRef();
  useLayoutEffect(() => dialog.current.showModal(), []);
  const [start, { busy, error }] = useAction(async (form) => {
    await act(Object.fromEntries(new FormData(form)));
    dialog.current?.close();
  });
  function submit(event) {
    event.preventDefault();
    start(event.target);
  }
  return html`
    <dialog ref=${dialog} aria-label=${title} onClose=${close}>
      <form onSubmit=${submit}>
        <h2>${title}</h2>
        <div class="dialog-body">
          ${children}
          <${Failure} error=${error} />
        </div>
        <div class="actions">
          <button type="button" onClick=${() => dialog.current.close()}>Cancel</button>
          <button class=${kind} disabled=${!ready} aria-busy=${busy}>${verb}</button>
        </div>
      </form>
    </dialog>
  `;
}

/** Asks first. */
export const Confirmed = ({ may, kind, label, title, act, children }) => html`
  <${Opener} may=${may} kind=${kind} label=${label}>
    ${(close) => html`
      <${Dialog} title=${title} verb=${label} kind=${kind ?? "primary"} act=${act} close=${close}>
        ${children}
      <//>
    `}
  <//>
`;
