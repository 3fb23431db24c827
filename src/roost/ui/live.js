// Keeps pages current. One blocking query hears that something changed; then each part of the page
// reads again, and rests in proportion to how long that took. A hidden tab asks for nothing.
import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { get, put, query } from "./api.js";

const REST_MS = 400;
const RETRY_MS = 2000;
const REST_PER_MS_TAKEN = 4;
const LONGEST_WAIT = "10s"; // Sentences hold countdowns, so they are read again in any case.

const changes = new EventTarget();

export const Session = createContext(null);
export const useSession = () => useContext(Session);
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
const next = (target, name, signal) =>
  new Promise((wake) => target.addEventListener(name, wake, { once: true, signal }));

/** Runs `work` while the component is there and `keys` stay; its signal tells when that ends. */
export function useTask(work, keys) {
  useEffect(() => {
    const stop = new AbortController();
    work(stop.signal);
    return () => stop.abort();
  }, keys);
}

/** Who is signed in and what they may do, or why the server will not say. */
export function useSessionState(attempt) {
  const [state, setState] = useState({});
  useTask(
    async (signal) => {
      for (let index = 0; !signal.aborted;) {
        while (document.hidden && index) await next(document, "visibilitychange", signal);
        try {
          const session = await get(
            `/internal/ui/session${query({ index, wait: LONGEST_WAIT })}`,
            signal,
          );
          setState({ session });
          if (index) changes.dispatchEvent(new Event("change"));
          index = session.Index;
          await sleep(REST_MS);
        } catch (error) {
          if (signal.aborted) return;
          if (error.status === 403) return setState({ refusal: error });
          setState(({ session }) => ({ session, outage: error }));
          index = Math.min(index, 1); // So that the next try is answered at once, as a change.
          await sleep(RETRY_MS);
        }
      }
    },
    [attempt],
  );
  return state;
}

/** `{data, error}` from an address, or nothing without one. `everyMs` is for what has no index. */
export function useLive(address, everyMs) {
  const [answer, setAnswer] = useState({});
  useTask(
    async (signal) => {
      while (address && !signal.aborted) {
        const stale = everyMs ? sleep(everyMs) : next(changes, "change", signal);
        const began = performance.now();
        try {
          setAnswer({ data: await get(address, signal) });
        } catch (error) {
          if (signal.aborted) return;
          // During an outage, what was last seen is more use than nothing.
          const isOutage = !error.status || error.status === 503;
          setAnswer(({ data }) => (isOutage && data ? { data } : { error }));
        }
        await Promise.all([stale, sleep(REST_PER_MS_TAKEN * (performance.now() - began))]);
        while (document.hidden) await next(document, "visibilitychange", signal);
      }
    },
    [address],
  );
  return address ? answer : {};
}

/** The answer to a question that changes nothing. It is asked once for each `body`. */
export function useAnswer(address, body, delayMs = 0) {
  const question = body && JSON.stringify([address, body]);
  const [answer, setAnswer] = useState({});
  useTask(
    async (signal) => {
      if (!question) return;
      await sleep(delayMs);
      try {
        setAnswer({ question, data: await put(address, body, signal) });
      } catch (error) {
        if (!signal.aborted) setAnswer({ question, error });
      }
    },
    [question],
  );
  return question && answer.question === question ? answer : { last: answer.data };
}

/** `[start, {busy, error}]` for something that the user sets off. */
export function useAction(act) {
  const [progress, setProgress] = useState({});
  const isBusy = useRef(false);
  async function start(...given) {
    if (isBusy.current) return;
    isBusy.current = true;
    setProgress({ busy: true });
    await act(...given).then(
      () => setProgress({}),
      (error) => setProgress({ error }),
    );
    isBusy.current = false;
  }
  return [start, progress];
}

/** Whether the token may do this in the namespace; with none given, in any. */
export function useMay(namespace) {
  const { Actions } = useSession();
  const lists = Object.entries(Actions).filter(([name]) => !namespace || name === namespace);
  return (action) => lists.some(([, actions]) => actions.includes(action));
}
