// Task outputs and Room Apps. apps.go and package room define these shapes.

export interface Outputs {
  view?: LiveView;
  app?: App;
  catalog: App[];
  /** Whether this person may remove the view or the App. */
  removable?: boolean;
}

/** A Room App has only the first two fields. */
export interface App {
  appInstanceId: string;
  title: string;
  bundleRevision?: number;
  taskRequestId?: string;
  agentParticipantId?: string;
}

/** A message to or from an App, whose fields depend on its type. */
export type AppMessage = Record<string, any>;

export interface LiveView {
  taskRequestId: string;
  surfaceId: string;
  revision: number;
  root: Component;
  data: Record<string, Scalar>;
}

export type Scalar = string | number | boolean;

export type Component =
  | { type: "Text"; text: string }
  | { type: "Value"; path: string }
  | { type: "Button"; label: string; action: Action }
  | { type: "Input"; path: string; placeholder?: string }
  | { type: "Row" | "Column" | "Card"; children: Component[] };

export type Action = { type: "increment"; path: string; amount: number } | { type: "set"; path: string; value: Scalar };
