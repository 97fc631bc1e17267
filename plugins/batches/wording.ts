/** What goes into the person's files, in the interface's language. */
export const WORDING = {
  en: {
    results: "results",
    backup: "backup",
    yes: "yes",
    no: "no",
    row: "Row",
    file: "File",
    item: "Item",
    status: "Status",
    note: "Note",
  },
  fr: {
    results: "résultats",
    backup: "sauvegarde",
    yes: "oui",
    no: "non",
    row: "Ligne",
    file: "Fichier",
    item: "Élément",
    status: "État",
    note: "Remarque",
  },
} as const;

export type Wording = (typeof WORDING)[keyof typeof WORDING];
