#!/usr/bin/env bash
# Draws docs/first-run.svg from a real first run against the demo's servers, at 80 columns. Needs tmux.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
terminal() { tmux -u -S "$work/tmux" -f "$work/empty.conf" "$@"; }
await() { until terminal capture-pane -p -t "$1" -S - | grep -q "$2"; do terminal has-session -t "$1"; sleep 0.5; done; }
touch "$work/empty.conf"
trap 'terminal kill-server; rm -rf "$work"' EXIT

terminal new-session -d -s demo -x 400 -y 100 "cargo demo --keep"
await demo "Press Enter"
terminal capture-pane -p -t demo -S - >"$work/demo"
host=$(grep -o 'localhost:[0-9]*' "$work/demo" | head -n 1)
cp "$(grep -o 'CA=/[^ ]*' "$work/demo" | cut -d= -f2)" "$work/ca.crt"
{
  grep '^  export ' "$work/demo"
  echo "cd $work; unset CI NO_COLOR; PS1='$ '; PS2=''"
  # The demo has bootstrapped this cluster, and the picture is of a first run.
  echo "bowline uninstall --yes --keep-namespace --hostname=$host --ca-file=ca.crt; clear; echo ready"
} >"$work/start"

terminal new-session -d -s run -x 80 -y 50 "bash --rcfile $work/start"
await run '^ready'
terminal send-keys -t run clear Enter
terminal send-keys -t run "bowline bootstrap gitea --hostname=$host --ca-file=ca.crt \\" Enter
terminal send-keys -t run "    --owner=acme --repository=platform --name=prod" Enter
await run 'y/N'
terminal send-keys -t run y Enter
await run 'To repeat'
terminal capture-pane -p -e -t run | sed '/To repeat/,$d' | awk '
  BEGIN { colour[31] = "#f47067"; colour[32] = "#6bc46d"; colour[33] = "#daaa3f"; colour[36] = "#56d4dd" }
  {
    gsub(/&/, "\\&amp;"); gsub(/</, "\\&lt;")
    count = split($0, pieces, "\033\\[")
    line = ""
    for (i = 1; i <= count; i++) {
      text = pieces[i]
      if (i > 1) {
        codes = split(substr(text, 1, index(text, "m") - 1), code, ";")
        text = substr(text, index(text, "m") + 1)
        for (c = 1; c <= codes; c++) {
          if (code[c] == 0 || code[c] == 39) fill = ""
          if (code[c] == 0) weight = ""
          if (code[c] == 1) weight = " font-weight=\"bold\""
          if (code[c] == 2) fill = " fill=\"#8b949e\""
          if (code[c] in colour) fill = " fill=\"" colour[code[c]] "\""
        }
      }
      if (text != "") line = line "<tspan" fill weight ">" text "</tspan>"
    }
    body = body "<text x=\"16\" y=\"" 10 + NR * 18 "\" xml:space=\"preserve\">" line "</text>\n"
  }
  END {
    print "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"704\" height=\"" 12 + NR * 18 "\" fill=\"#e6edf3\""
    print " font-family=\"ui-monospace, Menlo, Consolas, monospace\" font-size=\"14\">"
    print "<rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"#161b22\"/>\n" body "</svg>"
  }' >docs/first-run.svg
