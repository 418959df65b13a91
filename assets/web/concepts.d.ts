import type { Concept, Schema, View } from "./types.js";

/** A concept with its place among the concepts, and where its values begin among all values. */
export interface Row extends Concept {
  index: number;
  start: number;
}

export class ConceptList {
  constructor(panel: object);
  panel: import("./review/review-panel.js").Panel;
  active: { name: string } | null;
  rows: Concept[];
  setSchema(schema: Schema): void;
  update(live: View, before: View["before"], isNewCase: boolean): void;
  markWaiting(): void;
  suggested(): Concept | undefined;
  goTo(row: Concept | null | undefined): void;
  activate(row: { name: string }): void;
  intended(row: Row): number | null;
  choose(row: Row, value: number | null): void;
}
