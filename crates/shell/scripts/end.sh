# Says the exit code of what came before, on both outputs.
c=$?; say end $c >&2; say end $c
