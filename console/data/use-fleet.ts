import { useEffect, useRef, useState } from "preact/hooks";
import type { FleetData } from "../../cli/console/protocol.ts";
import { errorMessage } from "../../shared/api/error-message.ts";
import { read } from "./server.ts";

export interface FleetState {
  fleet?: FleetData;
  /** Changes whenever the fleet does. */
  version: string;
  /** When what is shown was read. */
  readMs?: number;
  problem?: string;
}

const POLL_MS = { reading: 250, visible: 2000, hidden: 20_000 };

/** Polls the fleet. The returned function polls again immediately. */
export function useFleet(): [FleetState, () => void] {
  const [state, setState] = useState<FleetState>({ version: "" });
  const askNow = useRef(() => {});
  useEffect(() => {
    let known = "";
    let isAsking = false;
    let isWanted = false;
    let timer: ReturnType<typeof setTimeout> | undefined;
    async function ask(): Promise<void> {
      isWanted = isAsking;
      if (isAsking) return;
      clearTimeout(timer);
      isAsking = true;
      let restMs = document.hidden ? POLL_MS.hidden : POLL_MS.visible;
      try {
        const { version, fleet, ageMs, problem, isReading } = await read("fleet", { known });
        known = version;
        if (isReading) restMs = POLL_MS.reading;
        const readMs = ageMs === undefined ? undefined : Date.now() - ageMs;
        setState((before) => ({ fleet: fleet ?? before.fleet, version, readMs, problem }));
      } catch (error) {
        setState((before) => ({ ...before, problem: errorMessage(error) }));
      }
      isAsking = false;
      timer = setTimeout(ask, isWanted ? 0 : restMs);
    }
    askNow.current = ask;
    document.addEventListener("visibilitychange", ask);
    void ask();
  }, []);
  return [state, () => askNow.current()];
}
