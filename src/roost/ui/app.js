// The frame around every page: signing in, navigation and the theme.
import { render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { forgetToken, keepToken, token } from "./api.js";
import { html } from "./html.js";
import { Session, useSessionState, useSession } from "./live.js";
import { Allocation } from "./pages/allocation.js";
import { Editor } from "./pages/editor.js";
import { Job } from "./pages/job.js";
import { Allocations, Jobs, Nodes, Stack, Stacks } from "./pages/lists.js";
import { Network, Networks } from "./pages/networks.js";
import { Node } from "./pages/node.js";
import { Overview } from "./pages/overview.js";
import { SignIn } from "./pages/sign-in.js";
import { Volumes } from "./pages/volumes.js";
import { WhatIf } from "./pages/what-if.js";
import { Empty, Page } from "./parts/basics.js";
import { usePathname } from "./routing.js";

const THEME = "roost.theme";
const THEMES = ["auto", "light", "dark"];
const SECTIONS = [
  ["", "Overview"],
  ["jobs", "Jobs"],
  ["stacks", "Stacks"],
  ["allocations", "Allocations"],
  ["nodes", "Nodes"],
  ["networks", "Networks"],
  ["volumes", "Volumes"],
  ["what-if", "What if"],
];
const NAMED = "(?<id>[^/@]+)(?:@(?<namespace>[^/]+))?";
const PAGES = [
  ["", Overview],
  ["jobs", Jobs],
  [`jobs/${NAMED}`, Job],
  [`jobs/${NAMED}/edit`, Editor],
  ["run", Editor],
  ["stacks", Stacks],
  [`stacks/${NAMED}`, Stack],
  ["allocations", Allocations],
  [`allocations/${NAMED}`, Allocation],
  ["(?:nodes|clients)", Nodes],
  [`(?:nodes|clients)/${NAMED}`, Node],
  ["networks", Networks],
  [`networks/${NAMED}`, Network],
  ["volumes", Volumes],
  ["what-if", WhatIf],
];

function pageAt(pathname) {
  for (const [pattern, Found] of PAGES) {
    const match = pathname.match(`^/ui/${pattern}/?$`);
    if (!match) continue;
    try {
      const [id, namespace] = [match.groups?.id ?? "", match.groups?.namespace ?? "default"].map(
        decodeURIComponent,
      );
      return html`
        <${Found} key=${pathname} id=${id} namespace=${namespace} />
      `;
    } catch {
      break; // An escape in the address is malformed.
    }
  }
  return html`
    <${Page} title="No such page">
      <${Empty} title="There is nothing at this address">
        The command line does what the interface does not.${" "}
        <a href="/ui/">Go to the overview.</a>
      <//>
    <//>
  `;
}

function ThemeButton() {
  const [theme, setTheme] = useState(document.documentElement.dataset.theme);
  function turn() {
    const next = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length];
    localStorage.setItem(THEME, (document.documentElement.dataset.theme = next));
    setTheme(next);
  }
  return html`
    <button class="quiet" onClick=${turn}>Theme: ${theme}</button>
  `;
}

function Frame({ outage, signOut }) {
  const pathname = usePathname();
  const main = useRef();
  const shown = useRef(pathname);
  useEffect(() => {
    if (shown.current === pathname) return;
    shown.current = pathname;
    main.current.focus({ preventScroll: true }); // As if a new page had loaded.
    scrollTo(0, 0);
  }, [pathname]);
  const section = pathname.split("/")[2];
  return html`
    <button class="skip" onClick=${() => main.current.focus()}>Skip to content</button>
    <header class="side">
      <a class="brand" href="/ui/">
        <img src="/ui/static/mark.svg" alt="" />
        Roost
      </a>
      <nav aria-label="Sections">
        ${SECTIONS.map(
          ([name, label]) => html`
            <a href="/ui/${name}" aria-current=${name === section ? "page" : null}>${label}</a>
          `,
        )}
      </nav>
      <div class="account">
        <span class="who">${useSession().Name}</span>
        <${ThemeButton} />
        <button class="quiet" onClick=${signOut}>${token() ? "Sign out" : "Sign in"}</button>
      </div>
    </header>
    <main ref=${main} tabindex="-1">
      ${
        outage &&
        html`
          <p class="notice warn" role="status">This page may be out of date. ${outage.message}</p>
        `
      }
      ${pageAt(pathname)}
    </main>
  `;
}

function App() {
  const [attempt, setAttempt] = useState(0);
  const [hasLeft, setHasLeft] = useState(false);
  const { session, refusal, outage } = useSessionState(attempt);
  function become(secret) {
    if (secret) keepToken(secret);
    else forgetToken();
    setHasLeft(!secret);
    setAttempt((count) => count + 1);
  }
  useEffect(() => addEventListener("hashchange", () => takeLinkedToken(become)), []);
  if (refusal || hasLeft)
    return html`
      <${SignIn} refusal=${token() && refusal} signIn=${become} />
    `;
  if (!session)
    return (
      outage &&
      html`
        <p class="notice bad" role="alert">${outage.message}</p>
      `
    );
  return html`
    <${Session.Provider} value=${session}>
      <${Frame} key=${attempt} outage=${outage} signOut=${() => become("")} />
    <//>
  `;
}

/** A link carries its token in the fragment, which reaches no server and no log. */
function takeLinkedToken(keep) {
  const secret = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!secret) return;
  history.replaceState(null, "", location.pathname + location.search);
  keep(secret);
}

takeLinkedToken(keepToken);
document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "auto";
document.body.replaceChildren();
render(
  html`
    <${App} />
  `,
  document.body,
);
