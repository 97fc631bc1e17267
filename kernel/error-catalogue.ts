export const EXIT = { success: 0, usage: 1, runtime: 2, taskFailed: 3, timeout: 4, canceled: 5 } as const;

interface ErrorKind {
  status: number;
  exit: number;
  meaning: string;
}

const usage = (status: number, meaning: string): ErrorKind => ({ status, exit: EXIT.usage, meaning });
const runtime = (status: number, meaning: string): ErrorKind => ({ status, exit: EXIT.runtime, meaning });
const late = (meaning: string): ErrorKind => ({ status: 504, exit: EXIT.timeout, meaning });

/** Every code that the product reports, mapped once to an HTTP status and an exit code. */
export const ERRORS = {
  invalid_input: usage(400, "An argument, option or request body is missing or malformed."),
  input_too_large: usage(413, "The input is past a stated limit."),
  confirmation_required: usage(428, "The command needs a yes: answer on a terminal, or pass --yes."),
  not_found: usage(404, "No such route, task, conversation, approval, rule or file."),
  already_exists: usage(409, "That name is taken."),
  unauthorized: runtime(401, "The bearer token is missing or wrong."),
  foreign_request: runtime(403, "The Host or Origin header names another site."),
  config_invalid: usage(400, "apollia.toml, or a change to it, breaks the schema."),
  config_changed: runtime(409, "apollia.toml changed since it was read."),
  policy_refused: runtime(403, "The organisation's policy forbids it."),
  policy_invalid: runtime(403, "The organisation's policy, or a draft of one, fails its checks."),
  signature_broken: runtime(422, "Signed files do not match their SIGNATURE or its key."),
  plugin_invalid: runtime(500, "A plugin has a duplicate name, a cycle or a missing need, or does not load."),
  feature_unavailable: usage(501, "The request needs a plugin that is absent, disabled or degraded."),
  already_running: runtime(409, "Another runtime holds this data folder."),
  runtime_unreachable: runtime(503, "The runtime is not running, did not start, or stopped answering."),
  port_taken: runtime(500, "Another program listens on the API's port."),
  api_token_required: runtime(500, "The API would listen beyond loopback without a token."),
  disk_full: runtime(507, "The disk has no room left."),
  file_inaccessible: runtime(500, "The system refused to open, read or write a file."),
  storage_failed: runtime(500, "The database cannot be opened, read or written."),
  database_too_new: runtime(500, "A later version of Apollia wrote this data folder."),
  secrets_unavailable: runtime(500, "The keyring or the encrypted secrets file cannot be opened."),
  journal_broken: runtime(500, "The journal does not match its hashes, its signature or an anchor."),
  egress_refused: runtime(403, "The destination is not allowed."),
  network_failed: runtime(502, "A connection failed or broke off."),
  response_too_large: runtime(502, "A response went past its size cap."),
  agent_not_found: usage(404, "No agent has that id."),
  agent_disabled: usage(409, "The agent is switched off."),
  conversation_busy: usage(409, "The conversation's last message has not been answered yet."),
  approval_closed: usage(409, "The question was already answered, has expired, or its task has ended."),
  tool_refused: runtime(403, "A tool call reaches outside what the agent was granted."),
  tool_failed: runtime(422, "A tool could not do what it was asked."),
  budget_exceeded: runtime(422, "The run used all its steps or all its tool calls."),
  loop_detected: runtime(422, "The model kept repeating itself after a warning."),
  interrupted: runtime(500, "The runtime stopped while the task was running."),
  timeout: late("The run used all its time, or a wait ran out."),
  canceled: { status: 409, exit: EXIT.canceled, meaning: "Someone canceled the work." },
  model_not_found: usage(404, "No model has that name, or none is set up."),
  model_invalid: usage(400, "The file or repository is not a model that Apollia can run."),
  model_too_large: runtime(507, "The model does not fit this machine's memory."),
  model_unreachable: runtime(502, "The model's server does not answer."),
  model_failed: runtime(502, "The model's server answered with an error."),
  model_reply_invalid: runtime(502, "The model's reply is empty or malformed."),
  plan_invalid: runtime(502, "The model gave no valid plan in two tries."),
  model_reply_cut: runtime(502, "The model's reply stopped at its token limit."),
  context_exceeded: runtime(413, "The request does not fit the model's context, even with history removed."),
  download_refused: runtime(502, "The model hub refused the download or does not have the file."),
  download_corrupt: runtime(502, "A downloaded file does not match its published hash, and was deleted."),
  engine_missing: runtime(503, "No inference engine is installed."),
  engine_failed: runtime(503, "The engine did not install, did not start, or died."),
  python_missing: runtime(503, "No usable Python 3 is on the PATH."),
  python_failed: runtime(502, "Python did not make a virtual environment, or pip did not install a package."),
  document_password: runtime(422, "The document needs a password to open."),
  document_damaged: runtime(422, "The file is damaged, or is not what its name says."),
  document_legacy_format: runtime(422, "The file is in an old binary format, such as .doc or .ppt."),
  document_too_large: runtime(413, "The document is past a stated limit."),
  document_unsupported: runtime(415, "No reader of this build handles the file's format."),
  document_failed: runtime(500, "The document's reader hung or crashed."),
  source_not_found: usage(404, "No source has that name."),
  table_invalid: usage(422, "The table is empty, or its headers are missing or repeated."),
  batch_state: usage(409, "The batch is not in a state that allows this."),
  too_many_failures: {
    status: 422,
    exit: EXIT.taskFailed,
    meaning: "A batch reached its failure threshold.",
  },
  still_running: usage(409, "The task or batch has not ended yet."),
  file_changed: runtime(409, "The file changed since it was read, so it was left alone."),
  file_locked: runtime(423, "Another program has the file open."),
  signature_invalid: runtime(401, "No webhook has that id and that signature."),
  trigger_disabled: usage(409, "The trigger is switched off."),
  trigger_busy: runtime(429, "Too many firings of the trigger wait for their turn."),
  mailbox_full: runtime(429, "The agent's mailbox holds as many messages as it can."),
  skill_invalid: usage(
    422,
    "The folder is not a skill: its SKILL.md is missing or malformed, or it holds a link.",
  ),
  notification_failed: runtime(502, "A notification was not delivered."),
  internal: runtime(500, "A fault in Apollia. The runtime's log has the details."),
} as const satisfies Record<string, ErrorKind>;

export type ErrorCode = keyof typeof ERRORS;
