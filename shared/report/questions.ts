import * as aboutOneBundle from "./answers.ts";
import { readBoard } from "./board.ts";
import { readHolding } from "./holding.ts";
import { findSpokes, readImages } from "./images.ts";
import { type ListedSpoke, listedSpoke } from "./listed-spoke.ts";
import { readPulse } from "./pulse.ts";
import { readRecord } from "./record.ts";
import { readSets } from "./sets.ts";

// Everything that the commands and the console ask. No answer holds a secret value, so a viewer may have any of them.

type Scope = aboutOneBundle.Scope;
type Subject = aboutOneBundle.Subject;

async function spokes(scope: Scope, { spoke }: Subject): Promise<ListedSpoke[]> {
  return (await findSpokes(scope, spoke)).map(listedSpoke);
}

const READERS = {
  pulse: readPulse,
  spokes,
  board: readBoard,
  holding: readHolding,
  images: readImages,
  sets: readSets,
  record: readRecord,
};

export type Question = keyof typeof READERS | aboutOneBundle.Question;
export type Answer<Q extends Question> = Q extends keyof typeof READERS
  ? Awaited<ReturnType<(typeof READERS)[Q]>>
  : aboutOneBundle.Answer<Q & aboutOneBundle.Question>;

/** The questions that need no Bundle's name. */
export const FLEET_WIDE: readonly string[] = [
  "summaries",
  "pulse",
  "spokes",
  "images",
  "sets",
  "record",
] satisfies Question[];

const hasReader = (question: Question): question is keyof typeof READERS => question in READERS;

/** @throws NoAnswer */
export function ask<Q extends Question>(scope: Scope, question: Q, subject: Subject): Promise<Answer<Q>> {
  const asked: Question = question;
  const found = hasReader(asked) ? READERS[asked](scope, subject) : aboutOneBundle.answer(scope, asked, subject);
  return found as Promise<Answer<Q>>;
}
