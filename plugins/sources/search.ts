import { basename } from "node:path";
import { parseQuery } from "#kernel";
import type { Match, UnreadPart } from "./index-reader.ts";
import type { Source, SourceReport } from "./source.ts";

export interface SearchRequest {
  text: string;
  limit: number;
  signal: AbortSignal;
  isHidden(path: string): boolean;
}

export interface Findings {
  terms: string[];
  matches: (Match & { source: Source })[];
  /** Sentences on what the search could not see, so that a gap never reads as "nothing there". */
  gaps: string[];
}

const PATIENCE_MS = 2000;

export const isWaiting = ({ code }: UnreadPart): boolean => code === "ocr_waiting" || code === "ocr_off";

function describeGaps(report: SourceReport, isHidden: SearchRequest["isHidden"]): string[] {
  const unread = report.unread.filter(({ document }) => !isHidden(document));
  const documentsOf = (parts: UnreadPart[]): string[] => parts.map(({ document }) => document);
  const count = (what: string, paths: string[]): string | false =>
    paths.length > 0 && `${what}: ${paths.length}, as in ${basename(paths[0] ?? "")}`;
  const state = {
    ready: "",
    indexing: "indexing is not finished, so search again later",
    missing: "it is missing from the disk, so results may be out of date",
    disk_full: "indexing has stopped because the disk is full",
    failed: "indexing has failed",
  }[report.state];
  const gaps = [
    state,
    count("scanned pages waiting to be read", documentsOf(unread.filter(isWaiting))),
    count("files or pages not read", [
      ...documentsOf(unread.filter((part) => !isWaiting(part))),
      ...report.unsupported.filter((path) => !isHidden(path)),
    ]),
  ].filter(Boolean);
  return gaps.length > 0 ? [`Source ${report.name}: ${gaps.join("; ")}.`] : [];
}

/** Searches several sources as one, after a brief wait for the changes that they have yet to read. */
export async function searchSources(sources: Source[], request: SearchRequest): Promise<Findings> {
  const { text, limit, signal, isHidden } = request;
  const query = parseQuery(text);

  async function searchOne(source: Source): Promise<Match[] | undefined> {
    await source.catchUp({ signal, patienceMs: PATIENCE_MS });
    return source.search(query, limit, isHidden);
  }

  const gaps: string[][] = [];
  const found = await Promise.all(
    sources.map(async (source, rank) => {
      const matches = (await searchOne(source)) ?? (await searchOne(source)) ?? [];
      gaps[rank] = describeGaps(source.report(), isHidden);
      return matches.map((match) => ({ ...match, source }));
    }),
  );
  // Sources may overlap.
  const seen = new Set<string>();
  const matches = found
    .flat()
    .sort((a, b) => b.score - a.score)
    .filter(({ document, location, text }) => {
      const key = JSON.stringify([document, location, text]);
      return !seen.has(key) && seen.add(key);
    });
  return { terms: query.terms, matches: matches.slice(0, limit), gaps: gaps.flat() };
}
