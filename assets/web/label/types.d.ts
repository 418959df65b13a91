// What the routes of ecbm_core/server/labelling.py send, and the screens that are made of it.
import type { CaseRef } from "../types.js";

export interface Question {
  id: number;
  /** Its own, and those of the questions that have been merged into it. */
  ids: number[];
  /** Of the form that its name and its values' names are from. */
  edition: number;
  name: string;
  label: string;
  definition: string;
  values: string[];
}

export type HiddenKind = "whole" | "check" | "again";
export type IdleKind = "held" | "done" | "no images" | "no questions" | "no name";

export interface Ask {
  ref: CaseRef;
  question: string;
  /** Only in a grid. */
  predicted?: string | null;
}

export interface Round {
  kind: HiddenKind | IdleKind | "grid";
  asks: Ask[];
  questions: Question[];
  modelVersion: string;
}

export interface Progress {
  questions: Question[];
  /** A line on how many labels are right. */
  right: string;
  isReached: boolean;
  sentence: string;
  advice: string;
}

/** One case and its questions, with the prediction hidden. */
export interface SingleScreen {
  kind: HiddenKind;
  ref: CaseRef;
  /** Once it has an answer, they stay as they were worded then. */
  questions: Question[];
  /** What was answered on this screen, by question. Null is "can't tell". */
  given: [string, string | null][];
  place: string;
}

export interface Fix {
  tile: number;
  /** Null is "can't tell". Without one, the image is left out. */
  value?: string | null;
}

/** One question over many cases. */
export interface GridScreen {
  kind: "grid";
  /** As it was worded when the round came, like the values in `asks`. */
  question: Question;
  modelVersion: string;
  asks: Ask[];
  /** In the order they were made. An image's last one counts. */
  fixes: Fix[];
  seconds: number;
  /** The actions that confirmed it. */
  sent: { key: string; cases: CaseRef[] }[];
}

export type Screen = SingleScreen | GridScreen;
