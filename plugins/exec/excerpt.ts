export interface Excerpt {
  add(text: string): void;
  /** How many characters were added. */
  length(): number;
  text(): string;
}

/** Keeps the head and the tail of a stream of text, `limit` characters in all: errors tend to come last. */
export function createExcerpt(limit: number): Excerpt {
  const half = Math.max(1, Math.floor(limit / 2));
  let head = "";
  let tail = "";
  let length = 0;
  return {
    add(text) {
      const room = half - head.length;
      length += text.length;
      head += text.slice(0, room);
      tail = (tail + text.slice(room)).slice(-half);
    },
    length: () => length,
    text() {
      if (head.length + tail.length === length) return head + tail;
      const [start, end] = [head.replace(/[\ud800-\udbff]$/, ""), tail.replace(/^[\udc00-\udfff]/, "")];
      return `${start}\n… [${length - start.length - end.length} characters cut] …\n${end}`;
    },
  };
}
