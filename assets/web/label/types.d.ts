// The screens that the Label page makes of its rounds.
import type {
  RoundAsk as Ask,
  CaseRef,
  RoundQuestion as Question,
  RoundView as Round,
} from "../types.js";

export type { Ask, Question, Round };
export type HiddenKind = Extract<Round["kind"], "whole" | "check" | "again" | "model" | "measure">;
/** A value, the ticked ones of several, or a number. Null is "can't tell". */
export type Given = string | string[] | number | null;
export type IdleKind = Exclude<Round["kind"], HiddenKind | "grid">;

/** One case and its questions, with the prediction hidden. */
export interface SingleScreen {
  kind: HiddenKind;
  ref: CaseRef;
  /** Once it has an answer, they stay as they were worded then. */
  questions: Question[];
  /** What was answered on this screen, by question. */
  given: [string, Given][];
  /** The questions that are asked only if an answer on this screen switches them on. */
  waiting: string[];
  place: string;
}

export interface Fix {
  tile: number;
  /** Without one, the image is left out, unless it has nothing to describe. */
  value?: Given;
  isEmpty?: boolean;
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
