import { ApolliaError, clip, isRecord, parseJson } from "#kernel";

const TOO_LONG =
  /exceed_context_size|context_length_exceeded|maximum context length|context (length|size|window).{0,40}exceed|exceeds?.{0,40}context (length|size|window)|prompt is too long/i;

function adviceFor(status: number): string {
  if (status === 401 || status === 403) return "Connect the model again with its key, using --key-stdin.";
  if (status === 404 || (status >= 300 && status < 400))
    return "Check the model's address and id: apollia-os model list";
  return "Check that server's log.";
}

/** Servers quote a wrong key back, in any of JSON's spellings, and an error's message is stored. */
export function withoutKey(body: string, key: string | undefined): string {
  if (!key) return body;
  const parsed = parseJson(body);
  const plain = parsed === undefined ? body : JSON.stringify(parsed);
  return plain.replaceAll(JSON.stringify(key).slice(1, -1), "[key]").replaceAll(key, "[key]");
}

export function serverError(status: number, body: string): ApolliaError {
  const parsed = parseJson(body);
  const error = isRecord(parsed) ? (parsed.error ?? parsed) : body;
  const said = isRecord(error) ? error.message : error;
  const detail = clip(typeof said === "string" ? said.trim() : body, 300);
  if (TOO_LONG.test(body.slice(0, 4000))) {
    return new ApolliaError(
      "context_exceeded",
      `The request is longer than the model's context (${detail}). Send less.`,
    );
  }
  const what = status === 200 ? "reported an error" : `answered ${status}`;
  return new ApolliaError("model_failed", `The model's server ${what} (${detail}). ${adviceFor(status)}`);
}
