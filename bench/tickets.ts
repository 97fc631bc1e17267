// Made-up customer messages. Each is built from a model-written sentence of one topic, which is its label.
export const MISSION = "You sort a shop's customer messages.";
export const INSTRUCTION =
  "Find the topic of the message. billing: invoices, charges and prices. delivery: late or lost parcels. defect: a product that is broken or faulty. account: passwords, signing in and personal details.";
export const TOPICS = ["billing", "delivery", "defect", "account"] as const;
export const MOST_TOKENS = 64;

const PRODUCTS = ["kettle", "desk lamp", "office chair", "blender", "printer", "heater", "radio"];
const ENDINGS = ["", " Please help.", " Can you look into it?", " Thank you.", " This is urgent."];
const SENTENCES: Record<(typeof TOPICS)[number], string[]> = {
  billing: [
    "I was charged twice for the _.",
    "The invoice for my _ shows the wrong VAT rate.",
    "My discount code was not taken off the price of the _.",
    "I need a receipt for the _ in my company's name.",
    "The amount taken from my card is more than the _ cost.",
    "Could I pay for the _ in three instalments?",
  ],
  delivery: [
    "My _ was due on Monday and still has not arrived.",
    "The tracking page for the _ has not moved in a week.",
    "The courier left the _ at the wrong house.",
    "When will the _ be shipped?",
    "The parcel with my _ seems to be lost in transit.",
    "Nobody was home when the van came with the _.",
  ],
  defect: [
    "The _ stopped working after two days.",
    "There is a crack along the side of the _.",
    "My _ makes a loud noise and smells of burning.",
    "A screw fell out of the _ and now it wobbles.",
    "The _ will not switch on.",
    "The paint on the _ is already peeling.",
  ],
  account: [
    "I forgot my password and cannot review the _.",
    "The site logs me out whenever I look at the _.",
    "Please change the email on my profile, which I used for the _.",
    "I want my profile deleted now that I have the _.",
    "The sign-in code never reaches my phone, so I cannot order a _.",
    "My login was locked while I was choosing a _.",
  ],
};

export interface Ticket {
  reference: string;
  message: string;
  topic: string;
}

/** The lists' lengths share no factor, so no two of the first 840 are the same. */
export function makeTickets(count: number): Ticket[] {
  return Array.from({ length: count }, (_, index) => {
    const mixed = (index * 11) % 24;
    const topic = TOPICS[mixed % 4] ?? "billing";
    const sentence = SENTENCES[topic][mixed >> 2]?.replace("_", PRODUCTS[index % PRODUCTS.length] ?? "");
    return {
      reference: `T-${1001 + index}`,
      message: `${sentence}${ENDINGS[index % ENDINGS.length]}`,
      topic,
    };
  });
}
