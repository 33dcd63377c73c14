// The shapes that the server sends. live.go, facts.go and package room define them.

export interface Place {
  view: "" | "chat" | "task" | "inbox" | "new" | "transcript" | "review";
  task?: string;
  agent?: string;
  change?: string;
  since?: boolean;
  from?: number;
}

export interface Update {
  gate?: Gate;
  /** Missing, with `now`, while only the drafts change. */
  id?: number;
  now: number;
  facts?: Facts;
  regions?: Record<string, Change>;
  drafts?: Splice[];
}

/** How many bytes to keep at the start and at the end, and what goes between. */
export type Splice = [start: number, end: number, text: string];

export interface Gate {
  reason: "join" | "removed" | "gone" | "busy";
  owned: boolean;
  message: string;
}

export interface Change {
  keep: number;
  keys: string[];
  html: Record<string, string>;
}

export interface Facts {
  build: string;
  you: Person;
  place: Place;
  title: string;
  project?: string;
  waiting: Waiting[];
  people: Person[];
  callers: Caller[];
  changes: string[];
  composer: { closed?: string; placeholder?: string; agent?: string; turn?: number };
  outputs: import("./lazy/outputs").Outputs;
}

export interface Person {
  id: string;
  name: string;
  kind: "human" | "agent";
  role?: string;
  note?: string;
  commands?: { name: string; description?: string; hint?: string }[];
}

export interface Caller extends Person {
  sessionId: string;
  tracks: { trackName: string; kind: string; mid: string }[];
}

export interface Waiting {
  key: string;
  title: string;
  href: string;
  kind: string;
  from: string;
  yours: boolean;
}

export interface Frame {
  type: string;
  clientKey?: string;
  text?: string;
  summary?: string;
  requestId?: string;
  taskRequestId?: string;
  [field: string]: unknown;
}

export interface FrameResult {
  requestId?: string;
  duplicate?: boolean;
  message?: string;
  sessions?: { token: string; title: string; projectToken: string; projectLabel: string; updatedAt?: string }[];
  projects?: { token: string; label: string }[];
  nextPageToken?: string;
  controls?: {
    currentModeId?: string;
    modes?: { id: string; name?: string }[];
    configOptions?: { id: string; name?: string; currentValue?: string; options: { value: string; name?: string }[] }[];
  };
}

export interface LineComment {
  path: string;
  line: number;
  side: "old" | "new";
  quote: string;
  /** The revision of a Change that it was written on. */
  digest?: string;
  text: string;
}

interface Policy {
  createHTML(html: string): string;
  createScriptURL(url: string): string;
}

declare global {
  interface Window {
    trustedTypes?: {
      createPolicy(name: string, rules: Policy): Policy;
    };
  }
}

declare global {
  interface DocumentEventMap {
    /** Bubbles from an element with data-src, once it has been filled. */
    loaded: Event;
  }
}
