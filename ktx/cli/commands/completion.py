"""ktx completion"""

import io
import re
from contextlib import redirect_stdout, suppress

from ktx.cli.dispatch import COMMANDS, find_command, plugin_commands
from ktx.cli.parsing import GLOBAL_HELP, Options, Parser

_SCRIPTS = {
    "bash": """\
_ktx() {
    local IFS=$'\\n'
    COMPREPLY=($(ktx completion --words -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _ktx ktx""",
    "zsh": """\
_ktx() {
    local -a offers
    offers=(${(f)"$(ktx completion --words -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    (( ${#offers} )) && compadd -a offers || _files
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
compdef _ktx ktx""",
}


def run(arguments: list[str], options: Options) -> int:
    if arguments[:2] == ["--words", "--"]:
        print(*_completions(arguments[2:] or [""]), sep="\n")
        return 0
    parser = Parser("completion", 'Print a completion script. Add `eval "$(ktx completion bash)"` to your rc file.')
    parser.add_argument("shell", choices=tuple(_SCRIPTS))
    print(_SCRIPTS[parser.parse_args(arguments).shell])
    return 0


def _completions(typed: list[str]) -> list[str]:
    # bash gives --flag=value as three words and replaces the value; zsh gives one, and replaces it all.
    *before, last = [word for word in typed if word != "="] + [""] * (typed[-1] == "=")
    kept = ""
    if last.startswith("--") and "=" in last:
        flag, _, last = last.partition("=")
        before, kept = [*before, flag], f"{flag}="
    return [kept + offer for offer in dict.fromkeys(_offers(before, last)) if offer.startswith(last)]


def _offers(before: list[str], last: str) -> list[str]:
    """Read off each command's own help, so that they can't fall out of step."""
    if before[-1:] == ["--project-dir"]:
        return []  # the shell then offers paths
    words = [
        w for w, previous in zip(before, ["", *before], strict=False) if w[:1] != "-" and previous != "--project-dir"
    ]
    if not words:
        return _flags(GLOBAL_HELP) if last.startswith("-") else [*COMMANDS, *plugin_commands()]
    if words[0] not in COMMANDS:
        return []
    text = _help(words[:1])
    subcommands = re.findall(rf"^  ktx {words[0]} ([a-z]+)  ", text, re.MULTILINE)
    if words[1:2] and words[1] in subcommands:
        text, subcommands = _help(words[:2]), []
    if last.startswith("-"):
        return _flags(text + GLOBAL_HELP)
    choices = re.search(
        rf"^  {re.escape(before[-1]) + ' ' if before[-1][:1] == '-' else ''}\{{(\S+)\}}", text, re.MULTILINE
    )
    return choices[1].split(",") if choices else subcommands if before[-1] == words[0] else []


def _flags(text: str) -> list[str]:
    return re.findall(r"(?:^  |, )(--[a-z][a-z-]*)", text, re.MULTILINE)


def _help(words: list[str]) -> str:
    with redirect_stdout(io.StringIO()) as shown, suppress(SystemExit):
        find_command(words[0])([*words[1:], "--help"], Options())
    return shown.getvalue()
