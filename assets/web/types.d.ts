// What the routes of ecbm_core/server send and take. `make types` generates routes.d.ts from their
// annotations. This file gives some of those types shorter names, and derives others from them.
import type * as server from "./routes.js";

export type * from "./routes.js";
export type {
  DisputeView as Dispute,
  DoubtedLabel,
  ErrorsView,
  EvidenceView as EvidenceMap,
  FormView as Schema,
  QuestionView as Concept,
  ReviewView as View,
  ShownDrafts as Drafts,
  StudyView as Study,
  WhyView as Why,
} from "./routes.js";

/** Left, top, right and bottom, in the image's pixels. */
export type Box = NonNullable<server.Scan["box"]>;

/** The fields of a union's members, less `Keys`. `Omit` would keep only those that all share. */
export type Without<Union, Keys extends keyof Union> = Union extends unknown
  ? Omit<Union, Keys>
  : never;

/** An action as a page makes it. The outbox adds the rest. */
export type Action = server.InProject &
  Without<server.Actions["actions"][number], "key" | "reviewer" | "waited">;

/** What an action does, without its project and its cases. */
export type Deed = Without<Action, "project" | "cases">;
export type Details<Kind> = Without<Deed & { kind: Kind }, "kind">;

/** What questions and values share on the Questions page. */
export type Named = Omit<server.EditedValue, "examples">;

/** Who is looking. */
export type Viewer = Omit<server.AtCase, "case">;

export type Result = server.ActionResult & Pick<server.PlainAction, "key">;

type KeysOf<Union> = Union extends unknown ? keyof Union : never;
type ValueAt<Union, Key> = Union extends unknown ? Union[Key & keyof Union] : never;
type OfSameKind<Union, Given> = Union extends object
  ? [Union & Given] extends [never]
    ? never
    : Union
  : never;

/**
 * `Given`, with `never` for each field that `Wanted` lacks, at any depth. By itself, TypeScript
 * finds such a field only in a literal, so a renamed one would pass in a variable or a spread.
 */
export type Exact<Given, Wanted> = Given extends readonly unknown[]
  ? { [Index in keyof Given]: Exact<Given[Index], ValueAt<Wanted, number>> }
  : Given extends object
    ? {
        [Key in keyof Given]: Key extends KeysOf<OfSameKind<Wanted, Given>>
          ? Exact<Given[Key], ValueAt<OfSameKind<Wanted, Given>, Key>>
          : never;
      }
    : Given;

/** One view of a case, as the viewer draws it. */
export type ShownView = server.ImageFacts & { box: Box | null };
