import type { Addition } from "../index.ts";
import type { Spool } from "./spool.ts";

interface Job {
  format: string;
  spool: Spool;
  /** Exists and is empty. A worker never creates it, so one that is being stopped cannot bring it back. */
  target: string;
  /** A folder for temporary files, on the target's disk. */
  scratch: string;
}

export interface AddJob extends Job, Omit<Addition, "rows"> {
  kind: "add";
}

export interface CreateJob extends Job {
  kind: "create";
  sheet: string;
  headers: string[];
}

export type WriteJob = AddJob | CreateJob;

/** To be called as the work advances. Throws once the job is canceled. */
export type Progress = () => void;
