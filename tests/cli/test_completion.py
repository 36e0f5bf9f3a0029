"""Presses Tab in real shells."""

import os
import select
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

COMPLETED = {
    "stat": "status",
    "sl query --meas": "sl query --measure",
    "setup --target cu": "setup --target cursor",
    "setup --target=cu": "setup --target=cursor",
    "--project-dir se": "--project-dir seed.txt",
    "--project-dir=here wi": "--project-dir=here wiki",
}


@pytest.mark.parametrize("command", [["bash", "--norc", "-i"], ["zsh", "-f", "-i"]], ids=["bash", "zsh"])
def test_tab_completes_commands_flags_choices_and_paths(command, tmp_path):
    pty, shell = pytest.importorskip("pty"), command[0]
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed; see .ci/setup.d/zsh.sh")
    (tmp_path / "seed.txt").touch()
    # In place of running a completed line, this records it.
    recorder = 'ktx() { if [ "$1" = completion ]; then command ktx "$@"; else echo "$*" >> lines; fi; }'
    keys = [f'eval "$(ktx completion {shell})"', recorder, *(f"ktx {typed}\t" for typed in COMPLETED), "echo $((6*7))!"]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "HOME": str(tmp_path), "TERM": "vt100"}
    near, far = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), far)
    with subprocess.Popen(command, cwd=tmp_path, env=env, start_new_session=True, **streams) as process:
        try:
            os.write(near, "".join(f"{line}\n" for line in keys).encode())
            shown = b""
            while b"42!" not in shown:
                assert select.select([near], [], [], 60)[0], shown.decode(errors="replace")
                shown += os.read(near, 4096)
        finally:
            process.kill()
            os.close(near)
            os.close(far)
    assert (tmp_path / "lines").read_text().splitlines() == list(COMPLETED.values())
