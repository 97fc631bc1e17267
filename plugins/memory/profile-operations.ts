import * as z from "zod";
import { ApolliaError, defineOperation, noInput, type Operation } from "#kernel";
import { factSchema, keyField, type Profile, valueField } from "./profile.ts";
import { FIELDS, type Field, fieldNamed } from "./profile-form.ts";

const FIELD_LIST = FIELDS.join(", ");

function findField(key: string, advice: string): Field {
  const field = fieldNamed(key);
  if (field) return field;
  throw new ApolliaError(
    "invalid_input",
    `There is no field "${key}". The fields are: ${FIELD_LIST}. ${advice}`,
  );
}

export function profileOperations(profile: Profile): Operation[] {
  const output = z.object({ key: z.string() });
  return [
    defineOperation({
      name: "profile.show",
      summary: "Show your profile: its fields, and its facts with their author.",
      route: "GET /profile",
      input: noInput,
      output: z.object({ fields: z.record(z.string(), z.string()), facts: z.array(factSchema) }),
      command: {},
      handler: () => ({ fields: profile.fields(), facts: profile.facts() }),
    }),
    defineOperation({
      name: "profile.set",
      summary: "Fill in a field of your profile, or write a fact.",
      route: "POST /profile",
      input: z.strictObject({
        key: keyField.describe(`One of ${FIELD_LIST}, or a fact's title.`),
        value: valueField.describe("What it says."),
        fact: z.boolean().default(false).describe("Write a fact instead of a field."),
      }),
      output,
      command: { arguments: ["key", "value"], say: "Set {key}." },
      async handler({ key, value, fact }) {
        const field = fact ? undefined : findField(key, "For a fact, add --fact.");
        await (field ? profile.setField(field, value) : profile.keepFact(key, value, null));
        return { key: field ?? key };
      },
    }),
    defineOperation({
      name: "profile.unset",
      summary: "Clear a field of your profile.",
      route: "DELETE /profile/fields/{key}",
      input: z.strictObject({ key: keyField.describe(`One of ${FIELD_LIST}.`) }),
      output,
      command: { arguments: ["key"], say: "Cleared {key}." },
      async handler({ key }) {
        const field = findField(key, "For a fact, run: apollia-os profile forget KEY");
        await profile.setField(field, undefined);
        return { key: field };
      },
    }),
    defineOperation({
      name: "profile.forget",
      summary: "Delete a fact from your profile.",
      route: "DELETE /profile/facts",
      input: z.strictObject({ key: keyField.describe("The fact's title.") }),
      output,
      command: { arguments: ["key"], say: "Forgot {key}." },
      async handler({ key }) {
        await profile.forgetFact(key);
        return { key };
      },
    }),
  ];
}
