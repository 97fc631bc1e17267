import fc from "fast-check";
import { expect, it } from "vitest";
import { matchesPrefix } from "./rules.ts";

const matches = (effect, prefix, value) => matchesPrefix({ effect, prefix }, { kind: "command", value });

it("denies a command however it is chained, wrapped or spelled, and allows none of those", () => {
  const spelling = fc.constantFrom("git push", "/usr/bin/git  push", "'git' \"push\"", "g\\it \\\npush");
  const frame = fc.constantFrom(
    ...["ls; @", "ls&&@", "ls | @", "ls\n@", "(@)", 'echo "$(@)"', "echo `@`", "{ @; }", "if @; then :; fi"],
    ...["A=1 @", "2>log @", "env -i @", "timeout 5 @", "sh -c '@'", "find . -exec @ +", "ls & @>log"],
  );
  fc.assert(
    fc.property(spelling, frame, (inner, around) => {
      const command = around.replace("@", inner);
      expect([matches("deny", "git push", command), matches("allow", "git push", command)]).toEqual([
        true,
        false,
      ]);
    }),
  );
});

it.each(["grep rm notes", "rmdir a", "echo a > rm", "ls; cat rm"])("does not deny rm in %j", (command) => {
  expect(matches("deny", "rm", command)).toBe(false);
});
