import { ApolliaError, decodeText, formatBytes } from "#kernel/lean";
import type { WorkerTask } from "#plugins/documents";
import type { ConversionJob, Conversions } from "./conversion.ts";

const LARGEST_HTML = 16e6;

const HEADER_CHARSET = /;\s*charset\s*=\s*["']?([\w:.-]+)/i;
const PAGE_CHARSET = /<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?([\w:.-]+)/i;
const BYTE_ORDER_MARK = /^(\xef\xbb\xbf|\xff\xfe|\xfe\xff)/;

/** In a browser's order: a byte order mark, the header, then the page's own word. */
async function decodeBody(bytes: Buffer, type: string, isMarkup: boolean): Promise<string | undefined> {
  const start = bytes.toString("latin1", 0, 4096);
  // A page whose declaration could be read as ASCII is not in UTF-16, whatever it says.
  const own = isMarkup ? PAGE_CHARSET.exec(start)?.[1]?.replace(/^utf-16.*/i, "utf-8") : undefined;
  const label = HEADER_CHARSET.exec(type)?.[1] ?? own ?? "";
  // On the web, these labels mean Windows-1252.
  const charset = label.replace(/^(iso[-_]?8859-?1|latin-?1|(us-)?ascii)$/i, "windows-1252");
  const iconv = await import("iconv-lite");
  const isUsable = !BYTE_ORDER_MARK.test(start) && iconv.encodingExists(charset);
  return isUsable ? iconv.decode(bytes, charset) : (await decodeText(bytes))?.text;
}

const convertBody: WorkerTask<ConversionJob, Conversions[keyof Conversions]> = async function* (job) {
  const { to, url, type } = job;
  const bytes = Buffer.from(job.bytes.buffer, job.bytes.byteOffset, job.bytes.length);
  const isHtml = type
    ? /^(text\/html|application\/xhtml)/i.test(type)
    : /<(!doctype html|html)/i.test(bytes.toString("latin1", 0, 1024));
  const text = bytes.length === 0 ? "" : await decodeBody(bytes, type, isHtml || /xml/i.test(type));

  if (to === "duckduckgo") yield (await import("./duckduckgo-page.ts")).readResults(text ?? "", url);
  else if (to === "text" || !isHtml || !text) yield text;
  else if (bytes.length <= LARGEST_HTML) yield (await import("./markdown.ts")).toMarkdown(text, url);
  else {
    throw new ApolliaError(
      "response_too_large",
      `The page is over the limit of ${formatBytes(LARGEST_HTML)} of HTML. Look for a shorter one.`,
    );
  }
};
export default convertBody;
