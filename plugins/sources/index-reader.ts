import type { Database, Query } from "#kernel";
import type { Unread } from "./index-writer.ts";
import type { Passage } from "./passages.ts";

export interface Match extends Pick<Passage, "location" | "header" | "text"> {
  document: string;
  /** From 1 to 2 with all the words of the query, and below 1 without. */
  score: number;
}

export interface UnreadPart extends Unread {
  document: string;
}

export interface IndexReader {
  /** The best matches first. Hidden documents take none of the `limit` places. */
  search(query: Query, limit: number, isHidden: (path: string) => boolean): Match[];
  /** Of the documents that gave some text. */
  count(): { documents: number; passages: number };
  unread(): UnreadPart[];
}

interface Candidate {
  id: number;
  document: string;
  hasAll: number;
  bm25: number;
}

/** How many of BM25's best are weighed again. No search asks for more. */
export const MOST_MATCHES = 200;

// Every passage carries its file's name, so a match on that alone is kept for the first passage only.
// The unary plus keeps SQLite from running the whole search again for each row of a subquery.
const SEARCH = `
  SELECT passages.id, path AS document, -bm25(terms, 0.5, 1) AS bm25,
    +terms.rowid IN (SELECT rowid FROM terms WHERE terms MATCH :every) AS hasAll
  FROM terms CROSS JOIN passages ON passages.id = terms.rowid CROSS JOIN documents ON documents.id = document
  WHERE terms MATCH :some AND current = 1
    AND (leads OR +terms.rowid IN (SELECT rowid FROM terms WHERE terms MATCH :inText))
  ORDER BY hasAll DESC, bm25 DESC, passages.id`;

const quote = (parts: string[], operator: string = "OR"): string =>
  parts.map((part) => `"${part}"`).join(` ${operator} `);

export function createIndexReader(database: Database): IndexReader {
  const selectCandidates = database.prepare<[object], Candidate>(SEARCH);
  const selectHolders = database
    .prepare<[string], number>("SELECT rowid FROM terms WHERE terms MATCH ?")
    .pluck();
  const countPassages = database.prepare<[], number>("SELECT count(*) FROM passages").pluck();
  const selectPassage = database.prepare("SELECT location, header, text FROM passages WHERE id = ?");
  const selectCounts = database.prepare(
    "SELECT count(*) AS documents, total(passages) AS passages FROM documents WHERE current = 1 AND passages > 0",
  );
  const selectUnread = database.prepare<[], UnreadPart>(`
    SELECT path AS document, page, code, reason FROM unread CROSS JOIN documents ON id = unread.document
    WHERE current = 1 ORDER BY page IS NOT NULL, path, page`);

  /**
   * The share of the query that each passage holds, rare words counting for more. FTS5 gives no weight at all
   * to a word found in half the passages, so in a small source BM25 alone would prefer one word to three.
   */
  function weighCoverage(terms: string[], candidates: Candidate[]): Map<number, number> {
    const shares = new Map(candidates.flatMap(({ id, hasAll }) => (hasAll ? [] : [[id, 0]])));
    if (shares.size === 0) return shares;
    const passages = countPassages.get() ?? 0;
    let total = 0;
    for (const term of terms) {
      const holders = selectHolders.all(quote([term]));
      const weight = Math.log(1 + (passages + 1) / (holders.length + 1));
      total += weight;
      for (const id of holders) if (shares.has(id)) shares.set(id, (shares.get(id) ?? 0) + weight);
    }
    return new Map([...shares].map(([id, weight]) => [id, weight / total]));
  }

  return {
    search({ terms, phrases }, limit, isHidden) {
      if (terms.length === 0) return [];
      const candidates: Candidate[] = [];
      for (const candidate of selectCandidates.iterate({
        every: quote(terms, "AND"),
        some: quote([...terms, ...phrases]),
        inText: `text: (${quote(terms)})`,
      }))
        if (!isHidden(candidate.document) && candidates.push(candidate) === MOST_MATCHES) break;
      const coverage = weighCoverage(terms, candidates);
      return candidates
        .map(({ id, document, hasAll, bm25 }) => {
          const strength = bm25 / (bm25 + 10);
          return {
            id,
            document,
            score: hasAll ? 1 + strength : ((coverage.get(id) ?? 0) * (1 + strength)) / 2,
          };
        })
        .sort((a, b) => b.score - a.score)
        .slice(0, limit)
        .map(({ id, ...match }) => ({ ...(selectPassage.get(id) as Match), ...match }));
    },
    count: () => selectCounts.get() as { documents: number; passages: number },
    unread: () => selectUnread.all().map((part) => ({ ...part, page: part.page ?? undefined })),
  };
}
