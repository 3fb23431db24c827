import { html } from "../html.js";
import { Failure } from "../parts/basics.js";

export function SignIn({ refusal, signIn }) {
  function submit(event) {
    event.preventDefault();
    signIn(event.target.token.value.trim());
  }
  return html`
    <main class="sign-in">
      <form class="card" onSubmit=${submit}>
        <img src="/ui/static/mark.svg" alt="" />
        <h1>Sign in to Roost</h1>
        <label>
          Token
          <input
            name="token"
            type="password"
            required
            autofocus
            pattern="[ -~]+"
            title="A token is plain ASCII."
          />
        </label>
        <${Failure} error=${refusal} />
        <button class="primary">Sign in</button>
        <p class="dim">
          <code>roost dev</code>
          ${" "}prints a link that signs in. On a server, the first token is in the file${" "}
          <code>admin-token</code>
          ${" "}in its data folder.
        </p>
      </form>
    </main>
  `;
}
