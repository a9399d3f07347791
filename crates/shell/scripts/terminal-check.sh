# Says whether anything but the shell itself runs in a terminal.
# shellcheck disable=SC2154 # terminal-find.sh sets them.
#
# Sets `runs` to a text that changes whenever the shell has run.
count_runs() {
  runs=
  while read -r l; do case $l in *ctxt_sw*) runs=$runs$l; esac; done <"/proc/$shell/status"
}
# A shell can be alone and still busy: in a loop between two children, in a
# builtin, or replaced by another program.
at_prompt() {
  case $shell:$others in :*|*:?*) return 1; esac
  count_runs; before=$runs; look "/proc/$shell/stat"
  among "$comm" 'sh ash bash dash zsh ksh mksh fish' && [ "$state" = S ] || return
  l=; read -r l <"/proc/$shell/cmdline"
  among "${l##*/}" "$comm $comm-i $comm-l $comm--login" || return
  # At their prompts all but dash edit the line themselves.
  bin=/proc/$shell/root/bin exe=/proc/$shell/exe
  # shellcheck disable=SC3013 # Every sh has -ef.
  if ! among "$comm" 'sh dash' || [ "$exe" -ef "$bin/busybox" ] || [ "$exe" -ef "$bin/bash" ]; then
    case $(stty -a <"/proc/$shell/fd/0") in *' icanon'*) return 1; esac
  fi
  list; count_runs
  [ "$others:$runs" = ":$before" ]
}
# Succeeds if the shell is idle, and else says why not.
is_idle() {
  locate
  list || { say gone; return 1; }
  at_prompt && return
  look "/proc/$shell/stat"
  # shellcheck disable=SC2086 # A list of ids.
  set -- $others $shell
  among "$front" "$others" && set -- "$front"
  say busy "$1"; return 1
}
check() { is_idle && say idle; }
end_idle() { is_idle && end; }
