import { statSync } from "node:fs";
import type { Backend } from "./backend.ts";
import type { Layout } from "./layout.ts";

const TEMPORARY_BYTES = 512 * 1024 * 1024;

const inEtc = (names: string): string[] => names.split(" ").map((name) => `/etc/${name}`);
const SYSTEM = [
  ...["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"],
  ...inEtc("alternatives ld.so.cache localtime fonts"),
];
const FOR_NETWORK = inEtc(
  "resolv.conf hosts nsswitch.conf ssl/certs ssl/cert.pem pki/tls/certs pki/ca-trust ca-certificates",
);

/** What a build of bubblewrap can do. Each can do all that the next can. */
export const GENERATIONS = [
  { name: "bubblewrap", recent: true, bindsDescriptors: true },
  { name: "bubblewrap, which mounts by path before 0.10", recent: true, bindsDescriptors: false },
  { name: "bubblewrap, setuid or before 0.8, with no cap on /tmp", recent: false, bindsDescriptors: false },
] as const;

const isMounted = ({ path }: { path: string }): boolean => !/^\/(proc($|\/)|dev$)/.test(path);

export function bubblewrap(
  program: string,
  { name, recent, bindsDescriptors }: (typeof GENERATIONS)[number],
): Backend {
  const heldPaths = ({ places }: Layout): string[] =>
    places.flatMap((place) =>
      bindsDescriptors && isMounted(place) && place.access !== "none" ? place.path : [],
    );
  const temporary = (path: string): string[] => [
    ...(recent ? ["--size", `${TEMPORARY_BYTES}`] : []),
    ...["--tmpfs", path],
  ];

  function argumentsFor(layout: Layout, network: boolean): string[] {
    const { links, workingFolder } = layout;
    const places = layout.places.filter(isMounted);
    const held = heldPaths(layout);
    const masks = places.filter(({ path, access }) => access === "none" && statSync(path).isDirectory());
    const mount = (place: Layout["places"][number]): string[] => {
      if (masks.includes(place)) return ["--tmpfs", place.path];
      if (place.access === "none") return ["--ro-bind", "/dev/null", place.path];
      const bind = place.access === "write" ? "--bind" : "--ro-bind";
      return bindsDescriptors
        ? [`${bind}-fd`, `${4 + held.indexOf(place.path)}`, place.path]
        : [bind, place.path, place.path];
    };
    const root = places.filter(({ path }) => path === "/");
    // A mask is sealed last, since a program folder may have to be mounted inside it.
    const sealed = [...masks.map(({ path }) => path), "/dev", ...(root.length > 0 ? [] : ["/"])];
    return [
      ...[
        "--unshare-all",
        "--die-with-parent",
        "--new-session",
        "--cap-drop",
        "ALL",
        "--hostname",
        "sandbox",
      ],
      ...(recent ? ["--unshare-user", "--disable-userns"] : []),
      ...(network ? ["--share-net"] : []),
      ...root.flatMap(mount),
      ...["--proc", "/proc", "--dev", "/dev", ...temporary("/dev/shm"), ...temporary("/tmp")],
      ...places.filter(({ path }) => path !== "/").flatMap(mount),
      ...links.flatMap(({ path, target }) => ["--symlink", target, path]),
      ...sealed.flatMap((path) => ["--remount-ro", path]),
      ...["--chdir", workingFolder ?? "/tmp", "--"],
    ];
  }

  return {
    name,
    program,
    hasOwnTemporary: true,
    systemFolders: (network) => (network ? [...SYSTEM, ...FOR_NETWORK] : SYSTEM),
    argumentsFor,
    heldPaths,
  };
}
