import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Place } from "./ownership.ts";

// Neither comes from the environment, which the user sets.
const WINDOWS = "C:\\Windows";
const POWERSHELL = `${WINDOWS}\\System32\\WindowsPowerShell\\v1.0\\powershell.exe`;

/** Administrators and LocalSystem. */
const ADMINISTRATORS = ["S-1-5-32-544", "S-1-5-18"];
/** It owns the root of the system drive. */
const TRUSTED_INSTALLER = "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464";

/** GENERIC_ALL, TakeOwnership, ChangePermissions, Delete, DeleteSubdirectoriesAndFiles. */
const REPLACES = 0x10000000 | 0x80000 | 0x40000 | 0x10000 | 0x40;
/** Those, GENERIC_WRITE, WriteAttributes, WriteExtendedAttributes, AppendData, WriteData. */
const WRITES = REPLACES | 0x40000000 | 0x100 | 0x10 | 0x4 | 0x2;

/** It calls .NET only: a cmdlet would load a module, and the user can add modules. */
const SCRIPT = `
$ErrorActionPreference = 'Stop'
$sid = [Security.Principal.SecurityIdentifier]
foreach ($path in $env:APOLLIA_PLACES.Split('|')) {
  if ([IO.Directory]::Exists($path)) { $acl = [IO.Directory]::GetAccessControl($path) }
  else { $acl = [IO.File]::GetAccessControl($path) }
  $line = $acl.GetOwner($sid).Value
  foreach ($rule in $acl.GetAccessRules($true, $true, $sid)) {
    $inheritOnly = [int]$rule.PropagationFlags -band 2
    if ($rule.AccessControlType -eq 'Allow' -and -not $inheritOnly) {
      $line += ' ' + $rule.IdentityReference.Value + '=' + [int]$rule.FileSystemRights
    }
  }
  $line
}`;

/** One line for each place: its owner, then `SID=MASK` for each entry that grants something on it. */
export async function readAccessLists(places: readonly Place[]): Promise<string> {
  const { stdout } = await promisify(execFile)(
    POWERSHELL,
    ["-NoProfile", "-NonInteractive", "-EncodedCommand", Buffer.from(SCRIPT, "utf16le").toString("base64")],
    {
      cwd: WINDOWS,
      env: { SystemRoot: WINDOWS, APOLLIA_PLACES: places.map(({ path }) => path).join("|") },
      windowsHide: true,
      timeout: 30_000,
    },
  );
  return stdout;
}

/** Every user may add files to C:\ProgramData, so above the folder only the rights that could replace it count. */
export function judgeAccessLists(places: readonly Place[], listing: string): string[] {
  const lines = listing.trim().split(/\r?\n/);
  return places.flatMap(({ path, role }, index) => {
    const line = lines.length === places.length ? (lines[index] ?? "") : "";
    if (!/^S-[\d-]+( S-[\d-]+=-?\d+)*$/.test(line)) return `The access list of ${path} cannot be read.`;
    const [owner = "", ...entries] = line.split(" ");
    const trusted = role === "parent" ? [...ADMINISTRATORS, TRUSTED_INSTALLER] : ADMINISTRATORS;
    if (!trusted.includes(owner))
      return `${path} belongs to neither Administrators nor SYSTEM. Change its owner.`;
    return entries.flatMap((entry) => {
      const [account = "", mask] = entry.split("=");
      const writes = Number(mask) & (role === "parent" ? REPLACES : WRITES);
      return writes && !trusted.includes(account) ? `${account} can change ${path}. Remove that right.` : [];
    });
  });
}
