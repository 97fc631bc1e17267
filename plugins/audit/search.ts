import { type Database, hasTable } from "#kernel";

// Every step of every run pays for each index, so one serves all filters but task and batch: a search walks it
// in order and never touches captured content. Times are not assumed to rise, since clocks are set back.
export const SEARCH_MIGRATION = `
  CREATE INDEX journal_outline ON journal (
    seq, body ->> 'time', body ->> 'kind', body ->> 'agent', body ->> 'tool', octet_length(content));
  CREATE INDEX journal_by_batch ON journal (body ->> 'batch') WHERE body ->> 'batch' IS NOT NULL;`;

export interface Filters {
  task?: string;
  batch?: string;
  agent?: string;
  tool?: string;
  kind?: string;
  /** Times as entries spell them. `since` is included and `until` is not. */
  since?: string;
  until?: string;
  /** Entry numbers, both excluded. */
  after?: number;
  before?: number;
}

const CONDITIONS: Record<keyof Filters, string> = {
  task: "body ->> 'task' = :task",
  batch: `seq IN (
    SELECT seq FROM journal WHERE body ->> 'batch' = :batch UNION ALL
    SELECT seq FROM journal WHERE body ->> 'task' IN (
      SELECT body ->> 'task' FROM journal WHERE body ->> 'batch' = :batch))`,
  agent: "body ->> 'agent' = :agent",
  tool: "body ->> 'tool' = :tool",
  kind: "body ->> 'kind' = :kind",
  since: "body ->> 'time' >= :since",
  until: "body ->> 'time' < :until",
  after: "seq > :after",
  before: "seq < :before",
};

/** The FROM and WHERE clauses of a search, whose parameters are `filters`. A kind without a dot is a whole group. */
export function matching(database: Database, filters: Filters): string {
  const conditions = { ...CONDITIONS };
  if (!filters.kind?.includes(".")) conditions.kind = "body ->> 'kind' BETWEEN :kind AND :kind || '/'";
  const given = (Object.keys(conditions) as (keyof Filters)[]).filter((name) => filters[name] !== undefined);
  // The index is absent until a runtime of this version has opened the database.
  const walks =
    filters.task === undefined && filters.batch === undefined && hasTable(database, "journal_outline");
  const where = given.map((name) => conditions[name]).join(" AND ") || "1";
  return `FROM journal ${walks ? "INDEXED BY journal_outline" : ""} WHERE ${where}`;
}
