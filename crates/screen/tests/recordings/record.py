"""Records what real programs write to an 80 by 24 terminal, as the .raw files beside this one.

Needs busybox, vim, tmux and bash, and the right to make a PID namespace, which keeps the
machine's own processes out of `top`.
"""

import fcntl
import os
import pty
import select
import struct
import tempfile
import termios
from pathlib import Path

EDIT = [
    "\x06",
    "jjdd",
    "Onew 漢字 line\x1b",
    "\x05\x05\x19",
    "/line 7\r",
    "G",
    "kkJx",
    ":q!\r",
]
PROGRAMS = {
    "busybox-vi": ("busybox vi sample.c", EDIT),
    "busybox-less": (
        "busybox less sample.c",
        [" ", "j", "k", "/line 7\r", "G", "b", "q"],
    ),
    "busybox-top": ("unshare -rpf --mount-proc busybox top", ["M", "N", "1", "q"]),
    "vim": (
        "vim -u NONE -i NONE -N -c 'syntax on|set nu cul mouse=a|vsplit' sample.c",
        [*EDIT, "\x06", "Vjj", "\x1b:q!\r"],
    ),
    "tmux": (
        "tmux -S socket -f tmux.conf",
        [
            "seq 40\r",
            "\x02%",
            "cat sample.c\r",
            '\x02"',
            "seq 9\r",
            "exit\r",
            "exit\r",
            "exit\r",
        ],
    ),
    "bash": (
        "bash --norc",
        [
            "grep --color line sample.c\r",
            "echo " + "wide 漢字 " * 12,
            "\x01\x1bfx",
            "\r",
        ]
        + ["\x12gr", "\x03", "\x0c", "exit\r"],
    ),
}


def read_until_quiet(terminal: int) -> bytes:
    output = b""
    while select.select([terminal], [], [], 0.6)[0]:
        try:
            output += os.read(terminal, 65536)
        except OSError:
            break
    return output


def record(command: str, keys: list[str], directory: str) -> bytes:
    child, terminal = pty.fork()
    if child == 0:
        fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        os.chdir(directory)
        environment = {"TERM": "xterm-256color", "LANG": "C.UTF-8", "PS1": "$ "}
        environment |= {"PATH": "/usr/bin:/bin", "HOME": directory}
        os.execve("/bin/bash", ["bash", "-c", f"PS1='$ ' exec {command}"], environment)
    output = read_until_quiet(terminal)
    for key in keys:
        os.write(terminal, key.encode())
        output += read_until_quiet(terminal)
    os.close(terminal)
    os.waitpid(child, 0)
    return output


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        lines = (
            f'\tputs("line {n}"); /* {"café 漢字 " * (n % 9)}*/\n' for n in range(90)
        )
        Path(directory, "sample.c").write_text("".join(lines), encoding="utf-8")
        settings = (
            "set -g status-right ''\nset -g default-command 'PS1=\"% \" busybox sh'\n"
        )
        Path(directory, "tmux.conf").write_text(settings, encoding="utf-8")
        for name, (command, keys) in PROGRAMS.items():
            Path(__file__).with_name(f"{name}.raw").write_bytes(
                record(command, keys, directory)
            )


if __name__ == "__main__":
    main()
