import fc from "fast-check";
import { expect, it } from "vitest";
import { createContextWindow } from "./context-window.ts";
import { estimateTokens } from "./token-estimate.ts";

const text = fc.nat(1500).map((length) => "word 1, ".repeat(length >> 3));
const turn = fc.record({
  steps: fc.array(fc.array(text, { minLength: 1, maxLength: 3 }), { maxLength: 6 }),
  cutShort: fc.boolean(),
});

it("always gives a well-formed history that fits and holds the current message", () => {
  fc.assert(
    fc.property(
      fc.array(turn, { minLength: 1, maxLength: 6 }),
      fc.integer({ min: 300, max: 4000 }),
      (turns, limit) => {
        const window = createContextWindow();
        let serial = 0;

        function check(question) {
          expect(window.fit(limit)).toBe(true);
          const messages = window.messages();
          expect(messages.reduce((sum, { content }) => sum + estimateTokens(content), 0)).toBeLessThanOrEqual(
            limit,
          );
          expect(messages.findLast(({ role }) => role === "user").content).toContain(question);
          const shape = messages.map(({ role, calls }) => (calls?.length ? "c" : role[0])).join("");
          expect(shape).toMatch(/^(u(ct+)*a)*u(ct+)*$/);
          const asked = messages.flatMap(({ calls = [] }) => calls.map(({ id }) => id));
          expect(messages.flatMap(({ callId }) => callId ?? [])).toEqual(asked);
        }

        for (const [index, { steps, cutShort }] of turns.entries()) {
          const question = `Question ${index}?`;
          window.add({ role: "user", content: question });
          for (const results of steps) {
            check(question);
            const calls = results.map(() => ({ id: `${serial++}`, name: "t", arguments: "{}" }));
            window.add({ role: "assistant", content: "", calls });
            for (const [at, content] of [...results.entries()].reverse())
              window.add({ role: "tool", callId: calls[at].id, content });
          }
          check(question);
          window.add({
            role: "assistant",
            content: "Answer.",
            calls: cutShort ? [{ id: `${serial++}`, name: "t", arguments: "{}" }] : [],
          });
        }
      },
    ),
    { numRuns: 200 },
  );
});
