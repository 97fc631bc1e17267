import { delimiter } from "node:path";
import { ApolliaError, findProgram, spawnBound } from "#kernel";

const PATIENCE_MS = 15_000;
const TITLE = "Apollia";

const APPLESCRIPT = [
  "on run argv",
  "display notification (item 2 of argv) with title (item 1 of argv)",
  "end run",
];

// Windows shows a toast only for a registered application, so this one borrows PowerShell's id.
const TOAST = [
  "$ErrorActionPreference = 'Stop'",
  "$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]",
  "$xml = $manager::GetTemplateContent([Windows.UI.Notifications.ToastTemplateType]::ToastText02)",
  "$lines = $xml.GetElementsByTagName('text')",
  "$null = $lines.Item(0).AppendChild($xml.CreateTextNode($env:APOLLIA_TITLE))",
  "$null = $lines.Item(1).AppendChild($xml.CreateTextNode($env:APOLLIA_TEXT))",
  "$id = '{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\\WindowsPowerShell\\v1.0\\powershell.exe'",
  "$manager::CreateToastNotifier($id).Show([Windows.UI.Notifications.ToastNotification]::new($xml))",
].join("; ");

interface Command {
  program: string;
  args: string[];
  variables?: NodeJS.ProcessEnv;
}

/** The scripts are constants: the text travels as an argument or a variable. */
export function commandFor(platform: NodeJS.Platform, text: string): Command {
  if (platform === "darwin")
    return { program: "osascript", args: [...APPLESCRIPT.flatMap((line) => ["-e", line]), TITLE, text] };
  if (platform === "win32") {
    const variables = { APOLLIA_TITLE: TITLE, APOLLIA_TEXT: text };
    return { program: "powershell", args: ["-NoProfile", "-NonInteractive", "-Command", TOAST], variables };
  }
  // Its body is markup, in which backslashes are escapes too.
  const plain = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("\\", "\\\\");
  return { program: "notify-send", args: [`--app-name=${TITLE}`, "--", TITLE, plain] };
}

export function hasDesktop(platform: NodeJS.Platform, env: NodeJS.ProcessEnv): boolean {
  if (env.APOLLIA_DESKTOP === "none") return false;
  if (platform === "darwin" || platform === "win32") return !env.SSH_CONNECTION;
  return Boolean(env.DISPLAY || env.WAYLAND_DISPLAY);
}

export async function showOnDesktop(text: string, env: NodeJS.ProcessEnv): Promise<void> {
  const { program, args, variables } = commandFor(process.platform, text);
  const path = findProgram(program, (env.PATH ?? "").split(delimiter));
  if (!path) throw new ApolliaError("notification_failed", `${program} is not on the PATH. Install it.`);
  const child = spawnBound(path, args, { ...env, ...variables });
  const timer = setTimeout(child.kill, PATIENCE_MS).unref();
  const { success, how } = await child.ended;
  clearTimeout(timer);
  if (!success)
    throw new ApolliaError(
      "notification_failed",
      `${program} failed (${child.output().trim() || how}). Check the desktop's notification settings.`,
    );
}
