/** What Streamlit gives a component's script, each time the page runs. */
export interface ComponentArguments<Data> {
  parentElement: ShadowRoot;
  data: Data & PageData;
  setTriggerValue(name: string, value: unknown): void;
}

/** What app/shared/components.py adds to every component's data. */
export interface PageData {
  base: string;
  token: string;
  identity: string | null;
  role: "owner" | "adjudicator" | "reviewer" | "viewer";
  project: number;
  projectName: string;
  lineage: string;
}
