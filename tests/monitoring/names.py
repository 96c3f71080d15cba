"""Names that SQL, Grafana's variables and macros, or HTML would each take for their own."""

NAME = 'it\'s "$team" \\ 字'
LEARNER = 'o\'"$agent" $__timeFrom() $no(macro), 100% \\'
CHANGE = "<b>R&D</b>, 'new'"
TASK = "won't $stop"
