export * from "./batches.ts";
export * from "./boot.ts";
export * from "./certificate.ts";
export * from "./command-line.ts";
export * from "./files.ts";
export * from "./scripted-model.ts";
export * from "./scripted-reader.ts";
export * from "./tables.ts";
