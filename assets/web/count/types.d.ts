// What ecbm_core/server/counting.py sends.
import type { Box, CaseRef } from "../types.js";

export interface Tile {
  ref: CaseRef;
  name: string;
  box: Box | null;
  probability: number | null;
  isChecked: boolean;
  isSettled: boolean;
  isDoubtful: boolean;
  isUnusual: boolean;
}

/** A class, or a reason why cases are in none. `tiles` may be only the first of `size`. */
export interface Row {
  name: string;
  /** Of the form that the name is from. */
  edition: number;
  isClass: boolean;
  size: number;
  tiles: Tile[];
}

export interface Count {
  revision: number;
  modelVersion: string;
  cases: number;
  groups: [string, number][];
  ungrouped: number;
  rows: Row[];
  total: string;
  shareTitle: string;
  figures: { name: string; count: number; share: string; interval: string }[];
  note: string;
  checking: string;
  warnings: string[];
}
