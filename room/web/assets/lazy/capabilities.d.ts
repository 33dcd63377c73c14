// Calls from a Generated App to a local capability. room/call.go defines these shapes.

export interface Descriptor {
  capabilityId: string;
  title: string;
  observe: boolean;
  actions: { name: string; title: string }[];
}

/** What an App may call, and by which ways. */
export interface Access {
  agent: { participantId: string; name: string };
  taskRequestId: string;
  capabilities: Descriptor[];
  media: boolean;
  laneSessionId?: string;
  relay: boolean;
}

/** What an App's promise resolves to. */
export type Outcome = { ok: true; result: object } | { ok: false; error: string; message: string };

declare global {
  interface MessageEvent {
    /** The sender's, if it chose to include it. Only Chromium has it. */
    readonly userActivation?: UserActivation | null;
  }
  interface StructuredSerializeOptions {
    includeUserActivation?: boolean;
  }
}
