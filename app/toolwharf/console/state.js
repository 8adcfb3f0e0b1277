// Values that components watch, and the hooks that load and change things.
import { api, session } from "./api.js";
import { useEffect, useLayoutEffect, useRef, useState } from "./html.js";

export class Watched {
  #watchers = new Set();
  version = 0;

  changed() {
    this.version += 1;
    for (const watcher of this.#watchers) watcher(this.version);
  }

  /** Draw the calling component again after each change. Returns the count of changes. */
  use() {
    const [, see] = useState(0);
    const drawn = this.version;
    useLayoutEffect(() => {
      const watcher = () => see({});
      this.#watchers.add(watcher);
      if (this.version !== drawn) watcher();
      return () => this.#watchers.delete(watcher);
    }, [this]);
    return drawn;
  }
}

/** Told when conversations or approvals may have changed. */
export const activity = new Watched();

/** The newest result of `load`. The last one stays on show while the next is on its way. */
export function useLoad(load, inputs = []) {
  const [state, setState] = useState({ loading: true });
  const [round, setRound] = useState(0);
  useLayoutEffect(() => {
    let isWanted = true;
    setState(({ data }) => ({ data, loading: true }));
    load().then(
      (data) => isWanted && setState({ data }),
      (error) => isWanted && setState(({ data }) => ({ data, error })),
    );
    return () => (isWanted = false);
  }, [...inputs, round]);
  return { ...state, reload: () => setRound((count) => count + 1) };
}

/** A list that grows a page at a time. `load(last)` fetches the page after that item. */
export function usePages(load, inputs = []) {
  const first = useLoad(() => load(), inputs);
  const [grown, setGrown] = useState({});
  const page = grown.from === first.data ? grown.page : first.data;
  const change = (edit) =>
    setGrown((old) => ({
      from: first.data,
      page: edit(old.from === first.data ? old.page : first.data),
    }));
  const more = useAction(async () => {
    const next = await load(page.data.at(-1));
    change(({ data }) => ({ ...next, data: [...data, ...next.data] }));
  });
  const edit = (rewrite) => change((old) => ({ ...old, data: rewrite(old.data) }));
  return { ...first, data: page?.data, more: page?.has_more ? more : null, edit };
}

/** `usePages` over one of the API's lists. */
export function useList(route, query = {}, inputs = []) {
  const load = (last) => api.get(route, { limit: 50, ...query, after: last?.id ?? last?.name });
  return usePages(load, [route, JSON.stringify(query), ...inputs]);
}

/** Work that a person starts: one at a time, with its failure kept for showing. */
export function useAction(work) {
  const [state, setState] = useState({});
  const isBusy = useRef(false);
  async function run(...inputs) {
    if (isBusy.current) return;
    isBusy.current = true;
    setState({ busy: true });
    try {
      setState({ result: await work(...inputs) });
    } catch (error) {
      setState({ error });
    } finally {
      isBusy.current = false;
    }
  }
  return { ...state, run };
}

/** Repeat while the page is in sight, using at most a tenth of a key's rate limit. */
export function usePoll(work, seconds, isOn = true) {
  useEffect(() => {
    if (!isOn) return undefined;
    const pause = Math.max(seconds, 600 / (session.me.requests_per_minute ?? Infinity));
    const timer = setInterval(() => document.hidden || work(), 1000 * pause);
    return () => clearInterval(timer);
  }, [seconds, isOn]);
}

/** A value once typing has paused. */
export function useSettled(value) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 140);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}
