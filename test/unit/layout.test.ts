import { describe, expect, it, onTestFinished } from "vitest";
import { table, wrapped } from "../../cli/output/layout.ts";

it("wraps by the width on the screen, where some characters take two columns", () => {
  const word = "幅".repeat(19);
  expect(wrapped("", `${word} ${word} ${word}`, 2)).toBe(`${word} ${word}\n  ${word}`);
});

it("keeps a command and a long name whole", () => {
  const [filler, name] = ["x".repeat(65), "n".repeat(90)];
  expect(wrapped("Note: ", `${filler} \`hashgate why shop\` ${name}`, 2).split("\n")).toEqual([
    `Note: ${filler}`,
    "  `hashgate why shop`",
    `  ${name}`,
  ]);
});

it("lines up columns, whatever the cells hold", () => {
  const rows = [
    ["NAME", "N", "NOTE"],
    ["a\nb\u001b", 10, ""],
    ["幅", 2, "two\nlines"],
  ];
  expect(table(rows).split("\n")).toEqual(["NAME       N   NOTE", "a b\\u001b  10", "幅         2   two lines"]);
});

describe.each([20, 30, 45, 63])("a table with a name of %i letters", (length) => {
  const note = "the host answered 503 when it was asked for the repository, so the spokes keep what they have";
  const rows = [
    ["BUNDLE", "REVISION", "READY", "STATE", "NOTE"],
    ["a".repeat(length), "3", "3/3", "UpToDate", ""],
    ["b", "12", "0/3", "SourceUnavailable", note],
  ];
  const starts = (line: string) => [...line.matchAll(/(?<=^| {2})\S/g)].map(({ index }) => index);

  it("has a line for each row and straight columns through a pipe", () => {
    const lines = table(rows).split("\n");
    expect(lines.map((line) => line.split(/ {2,}/))).toEqual(rows.map((row) => row.filter(Boolean)));
    expect(starts(lines[2])).toEqual(starts(lines[0]));
  });

  it("has straight columns in a terminal, with each note under its row", () => {
    const { columns } = process.stdout;
    onTestFinished(() => void Object.assign(process.stdout, { columns }));
    process.stdout.columns = 80;
    const [header, first, second, ...rest] = table(rows).split("\n");
    expect([starts(first), starts(second)]).toEqual([starts(header).slice(0, 4), starts(header).slice(0, 4)]);
    expect(rest.map((line) => line.trim()).join(" ")).toBe(note);
    expect(Math.max(...rest.map((line) => line.length))).toBeLessThanOrEqual(80);
  });
});
