import type { Backend } from "./backend.ts";
import type { Access } from "./layout.ts";

// Not /System itself: /System/Volumes/Data is another way to every file of the person's.
const SYSTEM = [
  ...["/usr", "/bin", "/sbin", "/System/Library", "/System/Volumes/Preboot/Cryptexes"],
  ...[
    "/Library/Apple",
    "/Library/Frameworks",
    "/Library/Developer/CommandLineTools",
    "/Applications/Xcode.app",
  ],
  ...["/opt/homebrew/bin", "/opt/homebrew/lib", "/opt/homebrew/opt", "/opt/homebrew/Cellar"],
  ...["/private/var/db/dyld", "/private/var/db/timezone", "/private/var/select"],
];
const FOR_NETWORK = ["/private/etc/hosts", "/private/etc/ssl", "/private/var/run/resolv.conf"];

// Resolving a path reads the metadata of each parent, and the loader opens the root folder.
const BASE = `(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))`;

const NETWORK = `(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd"))`;

const RULES: Record<Access, (place: string) => string> = {
  none: (place) => `(deny file-read* file-write* (subpath ${place}))`,
  read: (place) => `(allow file-read* (subpath ${place})) (deny file-write* (subpath ${place}))`,
  write: (place) =>
    `(allow file-read* file-write* (subpath ${place})) (deny file-write-unlink (literal ${place}))`,
};

/** The last rule that matches decides, and paths travel as parameters, so that no name is read as a rule. */
export const seatbelt: Backend = {
  name: "sandbox-exec",
  program: "/usr/bin/sandbox-exec",
  hasOwnTemporary: false,
  heldPaths: () => [],
  systemFolders: (network) => (network ? [...SYSTEM, ...FOR_NETWORK] : SYSTEM),
  argumentsFor({ places }, network) {
    const rules = places.map(({ access }, index) => RULES[access](`(param "PLACE_${index}")`));
    // A program folder inside a hidden one is reached through the hidden one's metadata.
    const profile = [BASE, ...(network ? [NETWORK] : []), ...rules, "(allow file-read-metadata)"].join("\n");
    return ["-p", profile, ...places.flatMap(({ path }, index) => ["-D", `PLACE_${index}=${path}`]), "--"];
  },
};
