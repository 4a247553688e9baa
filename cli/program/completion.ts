import { Argument, type Command, type Option } from "commander";
import { examples } from "../input/flags.ts";
import { print } from "../output/terminal.ts";

// The shell hands over the line so far in COMP_LINE. Where there is no suggestion, it offers files.
const BASH = "complete -o default -C 'hashgate complete-line --' hashgate";
const SCRIPTS: Record<string, string> = {
  bash: BASH,
  zsh: `autoload -U +X bashcompinit && bashcompinit\n${BASH}`,
  fish: "complete -c hashgate -a '(COMP_LINE=(commandline -cp) hashgate complete-line)'",
};

function suggestions(program: Command, line: string): string[] {
  const [, ...words] = line.trimStart().split(/\s+/);
  const typed = words.pop() ?? "";
  let command = program;
  let position = 0;
  let awaited: Option | undefined;
  for (const word of words) {
    const isValue = awaited !== undefined;
    awaited = isValue
      ? undefined
      : command.options.find((each) => each.required && [each.long, each.short].includes(word));
    if (isValue || word.startsWith("-")) continue;
    const inner = command.commands.find((each) => each.name() === word);
    command = inner ?? command;
    position = inner ? 0 : position + 1;
  }
  const help = command.createHelp();
  const flags = help.visibleOptions(command).flatMap(({ long }) => long ?? []);
  const names =
    command.registeredArguments[position]?.argChoices ?? help.visibleCommands(command).map((each) => each.name());
  const offered = awaited ? (awaited.argChoices ?? []) : typed.startsWith("-") ? flags : names;
  return offered.filter((word) => word.startsWith(typed));
}

export function addCompletion(program: Command): void {
  program
    .command("completion")
    .description("print a shell completion script")
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .addHelpText("after", examples("completion bash >> ~/.bashrc"))
    .action((shell: string) => print(SCRIPTS[shell] ?? ""));

  program
    .command("complete-line", { hidden: true })
    .allowExcessArguments()
    .action(() => {
      const { COMP_LINE = "", COMP_POINT = COMP_LINE.length } = process.env;
      for (const word of suggestions(program, COMP_LINE.slice(0, Number(COMP_POINT)))) print(word);
    });
}
