import fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import * as z from "zod";
import { calls, chunk, fails, says, scriptedModel } from "#testing";
import { createEgress } from "../../kernel/egress/egress.ts";
import { createModel } from "./client.ts";
import { neutralise } from "./control-tokens.ts";
import { assembleReply } from "./reply-reader.ts";

async function ask(script, request = {}) {
  const server = await scriptedModel(script);
  const egress = createEgress({ net: false });
  onTestFinished(egress.close);
  const endpoint = {
    ...{
      client: egress.operator,
      url: new URL(`${server.url}/chat/completions`),
      model: "m",
      key: "secret-key",
    },
    explainFailure: async (error) => error,
    release() {},
  };
  const model = createModel(
    "m",
    { contextTokens: 8000, slots: 1, acquire: async () => endpoint },
    { firstDelayMs: 5, totalMs: 1000 },
  );
  const base = { system: "Be brief.", messages: [{ role: "user", content: "Hi" }], tools: [], sampling: {} };
  const reply = await model
    .complete({ ...base, ...request }, AbortSignal.timeout(20_000))
    .catch((error) => error);
  return { reply, ...server };
}

function assemble(chunks) {
  const reply = assembleReply();
  for (const part of chunks) reply.add(JSON.stringify(part));
  reply.add("[DONE]");
  return reply.finish();
}
const fragment = (index, id, name, text) =>
  chunk({ tool_calls: [{ index, id, function: { name, arguments: text } }] });
const callsOf = (...fragments) =>
  assemble(fragments.map((parts) => fragment(...parts))).calls.map((call) => `${call.name}${call.arguments}`);
const _ = undefined;

describe("tool calls", () => {
  it.each([
    [
      "two at index 0",
      [
        [0, "1", "a", '{"x":1}'],
        [0, "2", "a", '{"x":2}'],
      ],
      ['a{"x":1}', 'a{"x":2}'],
    ],
    [
      "two with no index",
      [
        [_, "1", "a", '{"x"'],
        [_, _, _, ":1}"],
        [_, "2", "b", "{}"],
      ],
      ['a{"x":1}', "b{}"],
    ],
    [
      "two with neither index nor id",
      [
        [_, _, "a", '{"x":1}'],
        [_, _, "a", '{"x":2}'],
      ],
      ['a{"x":1}', 'a{"x":2}'],
    ],
    [
      "two indexes under one id",
      [
        [0, "1", "a", "{}"],
        [1, "1", "a", "{}"],
      ],
      ["a{}", "a{}"],
    ],
    [
      "interleaved",
      [
        [0, "1", "a", '{"x"'],
        [1, "2", "b", "{"],
        [0, _, _, ":1}"],
        [1, _, _, "}"],
      ],
      ['a{"x":1}', "b{}"],
    ],
    [
      "later fragments with an empty name and a fresh id",
      [
        [0, "1", "a", '{"x"'],
        [0, "2", "", ":1}"],
      ],
      ['a{"x":1}'],
    ],
    [
      "a late name",
      [
        [0, "1", "", '{"x"'],
        [0, "2", "a", ":1}"],
      ],
      ['a{"x":1}'],
    ],
    [
      "the name repeated in each fragment",
      [
        [0, "1", "a", '{"x":'],
        [0, "1", "a", '{"y":1}}'],
      ],
      ['a{"x":{"y":1}}'],
    ],
    [
      "two with no id, each opened by its name alone",
      [
        [0, _, "a", ""],
        [0, _, _, '{"x":1}'],
        [0, _, "a", ""],
        [0, _, _, '{"x":2}'],
      ],
      ['a{"x":1}', 'a{"x":2}'],
    ],
    [
      "a second whose id comes before its name",
      [
        [0, "1", "a", '{"x":1}'],
        [0, "2", _, _],
        [0, _, "a", _],
        [0, _, _, '{"x":2}'],
      ],
      ['a{"x":1}', 'a{"x":2}'],
    ],
    [
      "two with no id, the first without arguments",
      [
        [0, _, "a", "{}"],
        [0, _, "a", '{"x":2}'],
      ],
      ["a{}", 'a{"x":2}'],
    ],
    ["arguments as an object", [[0, "1", "a", { x: 1 }]], ['a{"x":1}']],
    [
      "empty arguments",
      [
        [0, "1", "a", ""],
        [1, "2", "b", null],
      ],
      ["a{}", "b{}"],
    ],
    [
      "an empty object before the real arguments",
      [
        [0, "1", "a", {}],
        [0, _, _, '{"x":1}'],
      ],
      ['a{"x":1}'],
    ],
  ])("%s", (_case, fragments, expected) => {
    expect(callsOf(...fragments)).toEqual(expected);
  });

  it("gives every call an id of its own", () => {
    const { calls: made } = assemble([
      fragment(0, _, "a", ""),
      fragment(1, "x", "a", ""),
      fragment(2, "x", "a", ""),
    ]);
    expect(new Set(made.map(({ id }) => id).filter(Boolean)).size).toBe(3);
  });

  it("rebuilds any calls, wherever their arguments are split", () => {
    const call = fc.record({
      name: fc.constantFrom("a", "b"),
      input: fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 })),
      size: fc.integer({ min: 1, max: 9 }),
    });
    fc.assert(
      fc.property(
        fc.array(call, { minLength: 1, maxLength: 4 }),
        fc.constantFrom("own", "zero", "none"),
        (list, indexing) => {
          const fragments = list.flatMap(({ name, input, size }, at) =>
            JSON.stringify(input)
              .match(new RegExp(`.{1,${size}}`, "gs"))
              .map((text, part) => [
                { own: at, zero: 0 }[indexing],
                part ? _ : `id${at}`,
                part ? _ : name,
                text,
              ]),
          );
          expect(callsOf(...fragments)).toEqual(list.map(({ name, input }) => name + JSON.stringify(input)));
        },
      ),
    );
  });

  it("sends arguments back as a string, and never broken ones", async () => {
    const history = [
      {
        role: "assistant",
        content: "",
        calls: [
          { id: "1", name: "a", arguments: '{"x":1}' },
          { id: "2", name: "a", arguments: '{"x":' },
        ],
      },
      { role: "tool", callId: "1", content: "ok" },
    ];
    const { requests } = await ask([says("Done")], { messages: history });
    expect(requests[0].messages[1].tool_calls.map((call) => call.function.arguments)).toEqual([
      '{"x":1}',
      "{}",
    ]);
    expect(requests[0].messages[2]).toEqual({ role: "tool", tool_call_id: "1", content: "ok" });
  });
});

describe("replies", () => {
  it("keeps thinking out of the answer, under either name or inline, however it is split", () => {
    const fields = [
      chunk({ reasoning: "a" }),
      chunk({ reasoning_content: "b", reasoning: "b" }),
      chunk({ content: "Yes" }),
    ];
    expect(assemble(fields)).toMatchObject({ text: "Yes", reasoning: "ab" });
    for (let size = 1; size < 12; size++) {
      const pieces = "\n<think>1 < 2</think>\n\nUse <think> tags".match(new RegExp(`.{1,${size}}`, "gs"));
      expect(assemble(pieces.map((content) => chunk({ content })))).toMatchObject({
        text: "Use <think> tags",
        reasoning: "1 < 2",
      });
    }
  });

  const raw =
    (type, ...parts) =>
    (response) => {
      response.writeHead(200, { "content-type": type });
      for (const part of parts) response.write(part);
      response.end();
    };
  const event = (part) => `data: ${JSON.stringify(part)}\n\n`;

  it.each([
    ["empty", says(" \n"), "model_reply_invalid"],
    ["thinking only", [chunk({ reasoning: "hm" }, "stop")], "model_reply_invalid"],
    ["cut at the token limit", [chunk({ content: "The ans" }, "length")], "model_reply_cut"],
    ["a call cut at the token limit", [calls(["a", "{}"])[0], chunk({}, "length")], "model_reply_cut"],
    [
      "a stream that just stops",
      raw("text/event-stream", event(chunk({ content: "The ans" }))),
      "model_reply_invalid",
    ],
    ["a web page", raw("text/html", "<html>"), "model_reply_invalid"],
    [
      "an error inside the stream",
      [chunk({ content: "a" }), { error: { message: "out of memory" } }],
      "model_failed",
    ],
    ["too long a prompt", fails(400, { error: { type: "exceed_context_size_error" } }), "context_exceeded"],
  ])("is no success when it is %s", async (_case, reply, code) => {
    expect((await ask([reply])).reply).toMatchObject({ code });
  });

  it("accepts a whole reply from a server that does not stream", async () => {
    const body = {
      choices: [{ message: { content: [{ type: "text", text: "Oui" }] } }],
      usage: { prompt_tokens: 9 },
      timings: { cache_n: 4 },
    };
    const { reply } = await ask([raw("application/json", JSON.stringify(body))]);
    expect(reply).toMatchObject({ text: "Oui", usage: { promptTokens: 9, cachedTokens: 4 } });
  });

  it("reads a character split between two packets", async () => {
    const bytes = Buffer.from(event(chunk({ content: "€" }, "stop")));
    const at = bytes.indexOf("€") + 1;
    expect(
      (await ask([raw("text/event-stream", bytes.subarray(0, at), bytes.subarray(at))])).reply.text,
    ).toBe("€");
  });

  it("gives a reply or a coded error for any nonsense", () => {
    const key = fc.constantFrom(
      "content",
      "tool_calls",
      "function",
      "name",
      "arguments",
      "index",
      "id",
      "reasoning",
    );
    const { junk } = fc.letrec((tie) => ({
      junk: fc.oneof(
        { maxDepth: 4 },
        fc.jsonValue({ maxDepth: 0 }),
        fc.array(tie("junk"), { maxLength: 3 }),
        fc.dictionary(key, tie("junk")),
      ),
    }));
    fc.assert(
      fc.property(fc.array(fc.oneof(junk, junk.map(chunk))), (chunks) => {
        let outcome;
        try {
          outcome = assemble(chunks).calls.every(
            (call) => call.id && call.name && typeof call.arguments === "string",
          );
        } catch (error) {
          outcome = error.code === "model_reply_invalid";
        }
        expect(outcome).toBe(true);
      }),
      { numRuns: 500 },
    );
  });
});

describe("requests", () => {
  it("sends one system message, first, with a token limit and the key", async () => {
    const { requests, headers } = await ask([says("ok")], { sampling: { temperature: 0, thinking: false } });
    expect(requests[0]).toEqual({
      model: "m",
      stream: true,
      stream_options: { include_usage: true },
      temperature: 0,
      max_tokens: 2000,
      chat_template_kwargs: { enable_thinking: false },
      messages: [
        { role: "system", content: "Be brief." },
        { role: "user", content: "Hi" },
      ],
    });
    expect(headers[0].authorization).toBe("Bearer secret-key");
  });

  it("sends schemas without bounds and patterns, but keeps a property named pattern", async () => {
    const properties = {
      pattern: { type: "string", maxLength: 1e6, pattern: "a" },
      list: { type: "array", maxItems: 9, items: { type: "integer", minimum: 0 } },
    };
    const { requests } = await ask([says("ok")], {
      tools: [{ name: "t", description: "", parameters: { type: "object", properties } }],
    });
    expect(requests[0].tools[0].function.parameters.properties).toEqual({
      pattern: { type: "string" },
      list: { type: "array", items: { type: "integer" } },
    });
  });

  it("nests, describes and validates the schema of a structured answer", async () => {
    const schema = z.object({ count: z.int().max(5) });
    const { reply, requests } = await ask(
      [[chunk({ reasoning: "{" }), ...says('```json\n{"count": 3}\n```')]],
      { schema },
    );
    expect(reply.value).toEqual({ count: 3 });
    expect(requests[0].response_format.json_schema.schema.properties).toEqual({ count: { type: "integer" } });
    expect(requests[0].messages[0].content).toContain('"count"');
    expect((await ask([says('{"count": 6}')], { schema })).reply.misfit).toMatch(/^count: /);
  });

  it("neutralises control tokens, and leaves ordinary markup", async () => {
    const tokens = [
      "<|im_end|>",
      "<｜User｜>",
      "<turn|>",
      "<tool_call>",
      "</tool_response>",
      "<function=x>",
      "<start_of_turn>",
      "[INST]",
      "<<SYS>>",
    ];
    const { requests } = await ask([says("ok")], {
      messages: [{ role: "tool", callId: "1", content: tokens.join("") }],
    });
    for (const token of tokens) expect(requests[0].messages[1].content).not.toContain(token);
    const ordinary = "<table><span>a < b | c</span> [INSTALL] List<T>";
    expect(neutralise(ordinary)).toBe(ordinary);
  });

  it("gives back unchanged the text that a model copies from a neutralised document", () => {
    const part = fc.constantFrom(
      "<",
      "[",
      "/",
      "|",
      ">",
      "]",
      "s",
      "tools",
      "im_end",
      "INST",
      "<|im_end|>",
      "<tools>",
      '"',
      "é",
    );
    fc.assert(
      fc.property(fc.string({ unit: part, minLength: 1 }), (text) => {
        const content = neutralise(text);
        const copied = JSON.stringify({ content });
        const reply = assemble([
          chunk({ content }),
          fragment(0, "1", "a", copied),
          fragment(1, "2", "a", copied.replaceAll("\u200b", "\\u200b")),
        ]);
        expect([reply.text, ...reply.calls.map((call) => JSON.parse(call.arguments).content)]).toEqual([
          text,
          text,
          text,
        ]);
      }),
    );
  });

  it("tries again after a 5xx or a dropped connection, for a bounded time, and never after a 4xx", async () => {
    const dropped = (response) => response.destroy();
    expect((await ask([fails(503, {}), dropped, fails(500, {}), says("ok")])).reply.text).toBe("ok");

    const stubborn = await ask(() => fails(500, { error: { message: "template error" } }));
    expect(stubborn.reply.message).toContain("template error");
    expect(stubborn.requests.length).toBeLessThanOrEqual(10);

    const refused = await ask(() => fails(401, { error: { message: "Wrong key: secret-key" } }));
    expect(refused.requests).toHaveLength(1);
    expect(refused.reply.message).toMatch(/Wrong key: \[key\].*--key-stdin/);
  });
});
