// What the routes of ecbm_core/server send and take.

/** Left, top, right and bottom, in the image's pixels. */
export type Box = [number, number, number, number];

export interface Concept {
  name: string;
  label: string;
  short: string;
  /** Its name within a checklist: a group of yes/no concepts that is shown as one line. */
  tick: string | null;
  group: string | null;
  values: string[];
  definition: string;
  ordered: boolean;
  hasGuide: boolean;
}

export interface Guide {
  label: string;
  definition: string;
  ordered: boolean;
  values: { name: string; retired: boolean; examples: number[] }[];
}

/** A question or a value, as the Questions page edits it. */
export interface Named {
  id: number;
  /** Its own, and those of all that has been merged into it. */
  ids: number[];
  name: string;
  retired: boolean;
  former: string[];
  merged: string[];
}

export interface EditedQuestion extends Named {
  label: string;
  ordered: boolean;
  definition: string;
  values: (Named & { examples: number[] })[];
}

export interface QuestionList {
  revision: number;
  edition: number;
  questions: EditedQuestion[];
}

/** Questions that are not saved yet. `taken` says why one can't be added. */
export interface Drafts {
  questions: {
    draft: Pick<Concept, "name" | "values" | "group" | "ordered" | "definition">;
    label: string;
    examples: number;
    taken: string;
  }[];
  problems: string[];
  notes: string[];
}

export interface Schema {
  key: string;
  edition: number;
  classes: string[];
  classQuestion: Concept | null;
  concepts: Concept[];
}

export interface Label {
  value: string | null;
  source: string;
  probability: number | null;
}

/** What the viewer draws. */
export interface Scan {
  number: number;
  image: string;
  name: string;
  box: Box | null;
  group: string | null;
  size: [number, number] | null;
  missing: string;
  pixelSize: [number, number] | null;
  masks: string[];
}

/** For a study's reader, `number` is its position in their order. */
export interface Case extends Scan {
  split: string | null;
  seen: Box | null;
  crop: Box | null;
  regions: { number: number; box: Box | null }[];
}

/** A study reader's progress, on the open case and in all. */
export interface Study {
  reading: number;
  readings: number;
  isFinished: boolean;
  assigned: number;
  finished: number;
  required: string[];
}

/** Why a study's reader has no case to read. */
export interface NothingToRead {
  title: string;
  text: string;
}

/** `said` has one entry for each reader of the dispute. */
export interface DisputedQuestion {
  name: string;
  label: string;
  values: string[];
  isDisputed: boolean;
  said: { value: string | null; how: string; atFirst: string | null }[];
  settled: { value: string | null; by: string; note: string } | null;
}

export interface Dispute {
  case: Scan;
  edition: number;
  readers: { name: string; note: string }[];
  unfinished: string[];
  questions: DisputedQuestion[];
}

export interface Disputes {
  revision: number;
  dispute: Dispute | null;
  place: number | null;
  unsettled: number;
  all: number;
}

export interface Notice {
  kind: "error" | "warning" | "notice";
  text: string;
  topic: "flag" | "dispute" | "acceptance" | "";
  reviewer: string;
}

/**
 * Its words come from ecbm_core/projects/case_description.py, as those of the case's PDF do.
 * Each array of indices has one per concept, and -1 for none. `p` is in thousandths.
 */
export interface View {
  project: number;
  revision: number;
  saved: boolean;
  open: number | null;
  study: Study | null;
  schema: Schema | null;
  case: Case;
  model: {
    name: string;
    version: string;
    /** The same for one refit after another. */
    lineage: string;
    unusual: boolean;
    findsCells: boolean;
    /** The bundled model that it points to, if it finds this image unusual. */
    advised: { name: string; expects: string; downloads: boolean } | null;
  } | null;
  problem: string;
  notices: Notice[];
  summary: string;
  framing: string;
  conceptsNote: string;
  /** By question, where the model does not beat guessing. */
  cautions: Record<string, string>;
  reviewer: string;
  hasSaid: boolean;
  hasAnswers: boolean;
  acceptance: string | null;
  skipped: boolean;
  note: string;
  undo: string | null;
  redo: string | null;
  isFlagged: boolean;
  p: number[];
  percents: string[];
  origins: ("confirmed" | "accepted" | "propagated" | "predicted" | "none")[];
  remarks: string[];
  shown: number[];
  answered: number[];
  inferred: number[];
  cantTell: string[];
  worthALook: string[];
  question: string | null;
  outlook: { title: string; chance: string } | null;
  verdict: { heading: string; note: string; isDoubtful: boolean };
  before: { p: number[]; shown: number[] };
  shownClass: Label;
  knownClass: string | null;
  classesTitle: string;
  classes: { name: string; was: number; now: number; figure: string }[];
  predictedClass: string | null;
}

/** Where the model looked. `grid` has rows of RGBA colours. */
export interface EvidenceMap {
  caption: string;
  grid: number[][][];
  scale: { title: string; colours: string[]; ticks: string[] };
}

export interface Why {
  title: string;
  total: number;
  totalWords: string;
  parts: { label: string; weight: number; words: string }[];
  whatWouldChangeIt: string;
}

export interface CaseRef {
  number: number;
  image: string;
  stamp?: number;
  whole?: boolean;
  box?: Box | null;
}

/** The fields of `Action` in ecbm_core/review/actions.py that a page fills in. */
export interface Action {
  project: number;
  kind: string;
  cases: CaseRef[];
  question?: string;
  value?: string | null;
  seconds?: number;
  saw_model?: boolean;
  reason?: string;
  note?: string;
  box?: Box | null;
  labels?: Record<string, [string, string, number | null]>;
  model_version?: string;
  /** Of the form whose names it uses. They may have been changed or passed on since. */
  edition?: number;
  people?: string[];
  undoes?: string;
  reading?: number;
}

export interface Result {
  isUnexpected?: boolean;
  outcome: "saved" | "refused" | "retry";
  key: string;
  error?: string;
  done?: number[];
  left?: Record<string, number>;
  what?: string;
}

export interface Filter {
  status?: string;
  class_name?: string;
  group?: string;
  split?: string;
  warning?: string;
  name?: string;
  value?: [string, string];
  least_certain_first?: boolean;
}

export interface Card {
  ref: CaseRef;
  name: string;
  isRegion: boolean;
  group: string | null;
  heldOut: boolean;
  crop: Box | null;
  shownClass: Label;
  uncertain: boolean;
  waiting: boolean;
  statuses: string[];
  warnings: string[];
}

export interface Listing {
  revision: number;
  schema: Schema | null;
  cards: Card[];
  pageSize: number;
  matching: number;
  cases: number;
  counts: Record<"status" | "class" | "split" | "warning", Record<string, number>>;
  forReader?: NothingToRead;
}

export interface ProjectState {
  run: string;
  revision: number;
  model: { name: string; version: string; lineage: string } | null;
  cases: number;
  isBlind: boolean;
  waiting: number;
  adapting: { stage: "offered" | "begun"; answers: number; wanted: number } | null;
  problem: string;
  adding: { done: number; total: number } | null;
}

export interface Uploaded {
  added?: number;
  known?: number;
  restored?: number;
  masks?: number;
  tables?: number;
  found?: number;
  skipped?: string[];
  notes?: string[];
  case?: number | null;
  putOff?: boolean;
  isStoredAsSent?: boolean;
  frames?: number;
  view?: View;
}
